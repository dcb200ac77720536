#pragma once

// The software NIC, which executes the bytes in queue memory and knows nothing of the compiler.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "chain/image.hpp"
#include "chain/nic/fault.hpp"
#include "chain/wqe.hpp"

namespace farside::chain {

/// A request is one step, and one more for each kBytesPerStep that it moves, so steps bound time.
inline constexpr std::size_t kBytesPerStep = 256;

/// How many requests of each kind have started.
struct NicCounters {
  std::array<std::uint64_t, 32> by_opcode{};
  std::uint64_t receives = 0;

  [[nodiscard]] std::uint64_t operator[](wqe::Opcode opcode) const {
    return by_opcode.at(static_cast<std::size_t>(opcode));
  }
  [[nodiscard]] std::uint64_t total() const;
};

struct NicOptions {
  /// Steps between one message and the next, the RECV included.
  std::uint64_t step_budget = 100'000'000;
  /// Makes the NIC adversarial. The same seed and calls give the same schedule.
  std::optional<std::uint64_t> seed{};
  /// Sees each request as it starts, as it was fetched.
  std::function<void(std::uint32_t queue, std::uint32_t index, std::span<const std::byte> request)>
      trace{};
};

/// A software NIC with one instance of an image. For one thread at a time.
///
/// A request is fetched, starts, takes effect and completes. A chain may rely on this alone:
///
/// - Fetch. An entry is copied at any time after it is enabled, up to a ring ahead of the next
///   request to start. The copy is what runs. This holds for RECVs too.
/// - Start. A queue's requests start in order. A WAIT holds back its queue until completion queue
///   `number` has reached `index`. It does not hold back fetching.
/// - Effect. Started requests take effect at any time, in any order, even in one queue; only a
///   queue's SENDs leave in order. An ENABLE lets queue `number` fetch the entries below `index`,
///   which must not fall inside a request; it does nothing if the queue was enabled that far.
///   A transfer loads all of its bytes before it stores any, each in any order. An aligned word
///   within one place (`remote`, or one data segment) never tears, so a READ may reverse a word
///   that others write. Atomics need 8-byte alignment, and are atomic against CPUs too.
/// - Completion. A queue's requests complete in order, once they have taken effect. A signalled
///   one, of any opcode, then adds 1 to the queue's completion queue; so does every RECV.
///
/// mlx5dv.h does not describe WAIT, ENABLE or prefetching, so a card may differ. Here an ENABLE may
/// reach several laps ahead, completion queues only count and never overflow, all flags but
/// kSignalled are ignored, and every queue is connected to its own instance, except for SENDs.
///
/// With no seed it fetches as early as it may, and finishes each request before the next starts.
class Nic {
 public:
  enum class Status : std::uint8_t {
    kBusy,     ///< The slice is used up.
    kSent,     ///< A SEND has left: see sent(). There may be more to do.
    kIdle,     ///< Nothing can happen before the next message.
    kFaulted,  ///< See fault(). Nothing happens before reset().
  };

  /// `grants` has the bytes of each slot; those of a read-only slot are never written. They and
  /// the image must outlive the NIC. Throws UsageError if the image is inconsistent.
  Nic(const Image& image, std::span<const std::span<std::byte>> grants, NicOptions options = {});
  Nic(Nic&&) noexcept;
  Nic& operator=(Nic&&) noexcept;
  ~Nic();

  /// Copies a message, which run() gives to the next RECV, and renews the step budget. A message
  /// of the wrong size is a fault. Throws UsageError if the last one is still waiting.
  void deliver(std::span<const std::byte> message);

  /// Starts requests until they have taken `slice` steps.
  Status run(std::uint64_t slice = UINT64_MAX);

  /// The message of the last kSent, until the next run().
  [[nodiscard]] std::span<const std::byte> sent() const;
  [[nodiscard]] const Fault& fault() const;

  /// Starts again from the image. Grants and counters stay as they are.
  void reset();

  [[nodiscard]] const NicCounters& counters() const;

  /// This instance's copy of Image::memory.
  [[nodiscard]] std::span<std::byte> memory();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace farside::chain
