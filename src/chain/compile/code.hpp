#pragma once

// What the passes hand to each other: the requests of one queue, before they have a place.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "chain/compile/compiled.hpp"
#include "chain/wqe.hpp"

namespace farside::chain::compiler {

/// An offset into Image::memory; or, from kUnplaced on, into a request that has no place yet.
using Address = std::uint64_t;

inline constexpr Address kUnplaced = Address{1} << 40;
inline constexpr std::size_t kMaxRequestSize = wqe::kMaxBlocks * wqe::kBlockSize;
inline constexpr std::size_t kMaxPlaces = wqe::kMaxSegments - wqe::kDataAt / wqe::kSegmentSize;

/// The memory key that covers all of Image::memory, the queues included. Only constant addresses
/// and lengths are used with it, so a caller cannot reach a request through it.
inline constexpr std::uint32_t kOwnKey = 0;

struct Span {
  Address address = 0;
  std::uint64_t size = 0;

  [[nodiscard]] Address end() const { return address + size; }
};

/// A copy between fixed places of private memory. It is an edit if `to` lies in a request.
struct Move {
  Address to = 0;
  Span from;
  Where where{};
};

/// What an index grows by in each lap: 1, the ring's size in blocks, or the lap's completions.
enum class Stride : std::uint8_t { kNone, kOne, kRing, kCompletions };

/// A work request that has no place in a ring yet, with what the later passes need to know.
struct Instruction {
  wqe::Request request;
  std::string_view label;
  Where where{};
  Address self = 0;                  ///< The address of its bytes, if they may be edited.
  bool is_off = false;               ///< Posted as a NOP, until a comparison turns it on.
  std::optional<Address> counter{};  ///< A WAIT or an ENABLE: the word that its index comes from.
  Stride stride = Stride::kNone;     ///< Set on an add that advances such a counter.
};

/// A basic block in program order, and the one or two ENABLEs that jump out of it.
struct Lowered {
  std::vector<std::variant<Move, Instruction>> body;
  std::vector<Instruction> jumps;
};

/// Moves and requests that may take effect in any order.
struct Phase {
  Ordering ordering = Ordering::kWorkQueue;  ///< How it is ordered after the previous phase.
  std::vector<Instruction> barrier{};        ///< The WAIT and the ENABLE that give that ordering.
  std::vector<Move> moves{};
  std::vector<Instruction> instructions{};
};

/// One lap of a queue. The last phase holds the jumps, and nothing else.
using Lap = std::vector<Phase>;

/// Appends the moves that turn a little-endian number into the big-endian field that ends at `end`.
inline void reverse(Span number, Address end, Where where, std::vector<Move>& moves) {
  for (std::size_t i = 0; i < number.size; ++i) {
    moves.push_back({end - 1 - i, {number.address + i, 1}, where});
  }
}

}  // namespace farside::chain::compiler
