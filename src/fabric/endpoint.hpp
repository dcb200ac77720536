#pragma once

// The data path of a fabric: posting operations, and learning that they are done.

#include <cstddef>
#include <cstdint>

#include "farside/counters.hpp"
#include "farside/detail/access.hpp"
#include "farside/types.hpp"

namespace farside::fabric {

using detail::Place;

class WordQueue;

/// The remote memory that an operation addresses.
struct Target {
  std::uint64_t address;
  std::uint32_t key;
  Rank rank;
};

/// Numbers one endpoint's operations, to whichever peer, in posting order.
using Ticket = std::uint64_t;

/// An approximate set of ranks, which may include more than were added: bit `rank % 32` stands for
/// `rank`.
using PeerMask = std::uint32_t;
inline constexpr PeerMask kAllPeers = ~PeerMask{0};
inline PeerMask mask_of(Rank rank) { return PeerMask{1} << (static_cast<unsigned>(rank) % 32); }

/// A remote fetch-add or compare-swap.
struct Atomic {
  enum class Kind : std::uint8_t { kFetchAdd, kCompareSwap };

  Kind kind;
  Word operand;  ///< What to add, or what to expect.
  Word desired;

  /// Carries it out with the CPU's atomic instruction, and returns the old value.
  Word apply_to(void* at) const {
    Word* word = static_cast<Word*>(at);
    if (kind == Kind::kFetchAdd) return __atomic_fetch_add(word, operand, __ATOMIC_SEQ_CST);
    Word old = operand;
    __atomic_compare_exchange_n(word, &old, desired, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return old;
  }
};

/// One thread's queue pairs, one to each node. One thread uses it at a time, except where said.
///
/// Except on ofi, no call locks or allocates once a peer is connected. Sizes run from 0 to
/// gigabytes. A call blocks only where it says so or while a queue is full, and throws PeerError
/// rather than wait for a broken connection.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  /// Copies `from`, which is ordinary memory, before it returns.
  virtual Ticket put_value(Target to, const void* from, std::size_t size) = 0;
  /// The same for an aligned word, the commonest put, which then stays in a register.
  virtual Ticket put_word(Target to, Word value) = 0;
  virtual Ticket put(Target to, Place from, std::size_t size) = 0;
  virtual Ticket get(Place to, Target from, std::size_t size) = 0;
  virtual Ticket atomic(Place old, Target at, Atomic operation) = 0;

  /// A quicker way to `put_word` to `peer`, or null. It lives as long as the endpoint.
  [[nodiscard]] virtual WordQueue* word_queue(Rank /*peer*/) { return nullptr; }

  /// `read` and `atomic_now` block until the result has arrived. `to` is ordinary memory.
  virtual void read(void* to, Target from, std::size_t size) = 0;
  virtual Word atomic_now(Target at, Atomic operation) = 0;

  /// True if every operation up to `ticket` towards `peers` is done, in the sense of `Node::wait`.
  /// Calling it again and again is enough to make it true.
  virtual bool test(Ticket ticket, PeerMask peers) = 0;

  /// As `test` towards every peer, but lost operations count as done, and stay unreported.
  virtual bool drained(Ticket ticket) { return test(ticket, kAllPeers); }

  /// Later operations on `peer` start only after earlier ones have finished, and no later put
  /// lands before an earlier one.
  virtual void remote_fence(Rank peer) = 0;

  /// Gives up on what is outstanding to a failed peer. A later `flush_all` skips that peer, but
  /// testing an earlier ticket still reports what was lost.
  virtual void write_off(Rank /*peer*/) {}

  /// Once the ticket tests true, all earlier operations to `peer`, or to anyone, have taken effect.
  virtual Ticket flush(Rank peer) = 0;
  virtual Ticket flush_all() = 0;

  /// While batching, operations may be held back. Ending it sends them, and so do `send_held`,
  /// `test` and whatever blocks.
  virtual void set_batching(bool batching) = 0;
  virtual void send_held() = 0;

  /// Called between two attempts of a wait. A fabric without a NIC uses the thread to serve its
  /// peers' requests, and returns true if that changed anything.
  virtual bool serve() { return false; }

  /// True if every operation so far is known to have taken effect, or its connection is broken for
  /// good. True after a `flush_all` has tested true. Any thread may ask.
  [[nodiscard]] virtual bool quiet() const = 0;

  /// True if a target's address is a pointer that the CPU may use without calling the endpoint.
  [[nodiscard]] virtual bool is_direct() const { return false; }

  /// Returns the counters that only the fabric knows, such as doorbells. Any thread may ask.
  [[nodiscard]] virtual Counters counters(Rank peer) const = 0;
};

}  // namespace farside::fabric
