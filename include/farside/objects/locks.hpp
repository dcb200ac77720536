#pragma once

// Three fair locks for the threads of any nodes. They differ in what `unlock` waits for, and so in
// which memory they protect. None is recursive: `lock` throws UsageError if this thread holds the
// lock, and PeerError if a participant fails. `unlock` never throws: an error, such as not holding
// the lock, is kept for this thread's next call.
//
// `try_lock` throws as `lock` does, and never waits for a holder. It may fail while the last
// release is on its way. A failure changes nothing, so it can be the predicate of an `await`.
//
// A WeakLock or StrongLock takes a word on every participant for each thread that the participants
// may have (`JobOptions::max_threads` each). A NodeLock takes two words on its home.

#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/lock_calls.hpp"
#include "farside/objects/detail/ticket_locks.hpp"
#include "farside/region.hpp"

namespace farside {

struct LockOptions {
  /// The participant that keeps the lock's state.
  Rank home = 0;
  /// None means every node.
  Ranks participants = {};

  /// For AsymmetricLock: how often in a row the home's threads may hand it on. At least 1.
  int local_budget = 5;
  /// The same for the threads of all other nodes.
  int remote_budget = 20;
  /// An AsymmetricLock then protects memory everywhere. WeakLock and NodeLock refuse it.
  bool strong = false;
};

/// Mutual exclusion only: what one holder posted may still be in flight when the next one enters.
class WeakLock {
 public:
  WeakLock(Node& node, std::string_view name, const LockOptions& options = {},
           Where where = Where::current());

  void lock(Where where = Where::current());
  [[nodiscard]] bool try_lock(Where where = Where::current());
  void unlock(Where where = Where::current()) noexcept;

 private:
  Object object_;
  detail::LockCalls calls_;
  detail::ReplicatedTicketLock tickets_;
};

/// Protects memory on the lock's home. `unlock` does not wait for the network.
class NodeLock {
 public:
  NodeLock(Node& node, std::string_view name, const LockOptions& options = {},
           Where where = Where::current());

  void lock(Where where = Where::current());
  [[nodiscard]] bool try_lock(Where where = Where::current());
  void unlock(Where where = Where::current()) noexcept;

 private:
  Object object_;
  detail::LockCalls calls_;
  Region<Word> next_ticket_;
  Region<Word> serving_;
  detail::RemoteTicketLock tickets_;
};

/// Protects memory everywhere: all that one holder posted takes effect before the next one enters.
class StrongLock {
 public:
  StrongLock(Node& node, std::string_view name, const LockOptions& options = {},
             Where where = Where::current());

  void lock(Where where = Where::current());
  [[nodiscard]] bool try_lock(Where where = Where::current());
  void unlock(Where where = Where::current()) noexcept;

 private:
  void unlock_slowly(Where where) noexcept;

  Object object_;
  detail::LockCalls calls_;
  detail::ReplicatedTicketLock tickets_;
};

}  // namespace farside
