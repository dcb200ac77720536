#pragma once

// Three fair locks for the threads of any nodes. They differ in what `unlock` waits for, and so in
// which memory they protect. None is recursive: `lock` throws UsageError if this thread holds the
// lock, and PeerError if a participant fails. `unlock` never throws: an error, such as not holding
// the lock, is kept for this thread's next call.

#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/lock_seats.hpp"
#include "farside/objects/detail/ticket_queue.hpp"
#include "farside/region.hpp"

namespace farside {

struct LockOptions {
  /// The participant that hands out tickets.
  Rank home = 0;
  /// None means every node.
  Ranks participants = {};
};

/// Mutual exclusion only: what one holder posted may still be in flight when the next one enters.
class WeakLock {
 public:
  WeakLock(Node& node, std::string_view name, const LockOptions& options = {},
           Where where = Where::current());

  void lock(Where where = Where::current());
  void unlock(Where where = Where::current()) noexcept;

 private:
  Object object_;
  detail::LockSeats seats_;
  detail::TicketQueue queue_;
};

/// Protects memory on the lock's home. `unlock` does not wait for the network.
class NodeLock {
 public:
  NodeLock(Node& node, std::string_view name, const LockOptions& options = {},
           Where where = Where::current());

  void lock(Where where = Where::current());
  void unlock(Where where = Where::current()) noexcept;

 private:
  Object object_;
  Rank home_;
  detail::LockSeats seats_;
  Region<Word> next_ticket_;
  Region<Word> serving_;
};

/// Protects memory everywhere: all that one holder posted takes effect before the next one enters.
class StrongLock {
 public:
  StrongLock(Node& node, std::string_view name, const LockOptions& options = {},
             Where where = Where::current());

  void lock(Where where = Where::current());
  void unlock(Where where = Where::current()) noexcept;

 private:
  Object object_;
  detail::LockSeats seats_;
  detail::TicketQueue queue_;
};

}  // namespace farside
