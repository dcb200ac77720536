#pragma once

// A small random program for two nodes. It always ends, and has no race on ordinary memory.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace generated {

/// Thread t is on rank t / 2. An even one is the node's first thread, which starts the next.
inline constexpr int kThreads = 4;
inline constexpr std::size_t kMostStatements = 10;

/// The network memory of each node that statements race on.
inline constexpr std::size_t kSharedBytes = 16;

/// SplitMix64.
class Random {
 public:
  explicit constexpr Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  int below(int count) { return static_cast<int>(next() % static_cast<std::uint64_t>(count)); }

 private:
  std::uint64_t state_;
};

enum class Kind : std::uint8_t {
  // Writes of the shared bytes.
  kStore,
  kPut,
  kPutFromView,
  kPutFromOwnMemory,
  kFetchAdd,
  kCompareSwap,
  kCpuFetchAdd,
  // Reads of them.
  kLoad,
  kRead,
  kGetIntoView,
  kGetIntoOwnMemory,
  // Ordinary memory.
  kGlobal,
  kStatic,
  kThreadLocal,
  kUnderMutex,
  kAtomicAdd,
  kAtomicStoreAndLoad,
  // Order. A signal comes with one of the polls in another thread.
  kMemoryFence,
  kRemoteFence,
  kGlobalFence,
  kSignal,
  kAtomicSignal,
  kPollByLoad,
  kPollByRead,
  kPollAtomic,
  // The parts of the patterns, which have memory of their own.
  kIncrement,
  kSendData,
  kReceiveData,
  kChooseSetting,
  kUseSetting,
  kFetchThroughView,
};

/// What an access moves: 1, 2, 3, 6, 8 or 12 bytes.
enum class Type : std::uint8_t { kByte, kShort, kColour, kAddress, kWord, kTriple };

struct Statement {
  int thread = 0;
  Kind kind = Kind::kMemoryFence;
  int rank = 0;  ///< Whose memory, for a remote operation.
  Type type = Type::kWord;
  int place = 0;  ///< The offset, which moves down as far as the type needs.
  int value = 0;  ///< From 1, and no other statement's; but a poll has that of its signal.
  int repeats = 1;
};

/// A few statements that have an `expect`, and a known way to break it.
enum class Pattern : std::uint8_t { kNone, kMutex, kFlag, kGlobal, kView };

/// How a node starts its second thread.
enum class Start : std::uint8_t { kNever, kSpawn, kAttach };

struct Script {
  std::array<Start, 2> second_thread = {};
  /// In an order in which they could run one by one.
  std::array<Statement, kMostStatements> room = {};
  std::size_t size = 0;

  [[nodiscard]] std::span<const Statement> statements() const { return {room.data(), size}; }
};

Script generate(std::uint64_t seed, Pattern pattern);

void print(const Script& script);

}  // namespace generated
