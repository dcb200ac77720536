#pragma once

#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/cohort.hpp"
#include "farside/objects/detail/lock_calls.hpp"
#include "farside/objects/locks.hpp"

namespace farside {

/// A lock that costs the threads of its home no NIC operation. It protects memory on the home, or
/// everywhere if it is `strong`. Errors are those of the locks in locks.hpp.
///
/// The home's threads form one cohort and all others a second. While one cohort waits, the other
/// hands the lock on within itself no more often than its budget allows.
class AsymmetricLock {
 public:
  AsymmetricLock(Node& node, std::string_view name, const LockOptions& options = {},
                 Where where = Where::current());

  void lock(Where where = Where::current());
  /// Never waits for a holder. If both cohorts come at once it may join its queue, leave it again
  /// and fail. So it cannot be the predicate of an `await`.
  [[nodiscard]] bool try_lock(Where where = Where::current());
  void unlock(Where where = Where::current()) noexcept;

 private:
  Object object_;
  Rank home_;
  bool strong_;
  Word budget_;  ///< The handovers in a row that this node's cohort may make.
  detail::LockCalls calls_;
  detail::Cohort cohort_;
};

}  // namespace farside
