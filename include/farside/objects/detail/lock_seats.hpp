#pragma once

#include <optional>

#include "farside/detail/holdings.hpp"
#include "farside/object.hpp"
#include "farside/spec/perform.hpp"

namespace farside::detail {

/// What one thread remembers about a lock.
struct LockSeat {
  bool holds = false;  ///< Or has given up waiting, and may not queue again.
  bool gave_up = false;
  Word ticket = 0;
  Word handovers = 0;              ///< What is left of the budget of an AsymmetricLock.
  std::optional<std::size_t> row;  ///< Its row in a TicketQueue, from its first acquisition on.
};

/// The seats of one node's threads, and the rule that locking and unlocking alternate.
class LockSeats {
 public:
  explicit LockSeats(const Object& lock);

  /// Runs `protocol` on this thread's seat. Throws UsageError if the thread holds the lock, and
  /// PeerError if a participant has failed, since it may have been the holder.
  template <class Protocol>
  void acquire(Protocol protocol) {
    LockSeat& seat = seats_.mine();
    if (seat.holds) refuse_to_lock();
    check_alive();
    try {
      protocol(seat);
    } catch (...) {
      give_up(seat);
      throw;
    }
    seat.holds = true;
  }

  /// The same for a `protocol` that returns whether it got the lock.
  template <class Protocol>
  bool try_acquire(Protocol protocol) {
    LockSeat& seat = seats_.mine();
    if (seat.holds) refuse_to_lock();
    check_alive();
    seat.holds = protocol(seat);
    if (!seat.holds) holdings_.note_failed_try();
    return seat.holds;
  }

  /// The same for a thread that must hold the lock. Errors are kept for its next call.
  template <class Protocol>
  void release(Protocol protocol) noexcept {
    lock_.node().without_throwing([&] {
      LockSeat& seat = seats_.mine();
      if (!seat.holds || seat.gave_up) refuse_to_unlock();
      seat.holds = false;
      protocol(seat);
    });
  }

  /// The same three for an abstract call, whose protocol is the lock's specification.
  void acquire_as(const Call& call, const spec::Specification& specification);
  bool try_acquire_as(const Call& call, const spec::Specification& specification);
  void release_as(const Call& call, const spec::Specification& specification) noexcept;

 private:
  void check_alive() const {
    if (!is_direct(&lock_.node())) lock_.node().check_alive(lock_.participants());
  }
  void give_up(LockSeat& seat) const noexcept;
  [[noreturn]] void refuse_to_lock() const;
  [[noreturn]] void refuse_to_unlock() const;

  const Object& lock_;
  PerThread<LockSeat> seats_;
  Holdings holdings_;
};

}  // namespace farside::detail
