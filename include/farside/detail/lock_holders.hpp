#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "farside/object.hpp"

namespace farside::detail {

/// Tells the node which threads hold an object's locks. The report of a deadlock names them, and a
/// lock is poisoned if its holder ends, or if this is destroyed while it is held.
class LockHolders {
 public:
  /// A lock's index in a table, which is the first argument of its calls; or none.
  using Index = std::optional<Word>;
  /// Lists the locks that a thread holds. Called only while that thread is outside the object.
  using HeldBy = std::function<std::vector<Index>(int thread)>;

  LockHolders(const Object& object, HeldBy held_by);
  LockHolders(const LockHolders&) = delete;
  LockHolders& operator=(const LockHolders&) = delete;
  ~LockHolders();

  /// Call it in the handler of an exception from a wait for that lock. The waiter has lost its
  /// place in the queue, so this poisons the lock.
  void give_up(Index index = {}) const noexcept;

  /// Throws UsageError if the object of the call in progress is poisoned.
  void check_not_poisoned() const;

  /// Call it after a `try_lock` that failed. A single try may rightly fail on a poisoned lock, but
  /// a loop would never end. So a thread's every thousandth try of any poisoned lock throws.
  void note_failed_try() const;

  /// Names each lock that the thread holds, as `lock "a"` or `lock 3 of "a"`.
  [[nodiscard]] std::vector<std::string> describe(int thread) const;

  /// Poisons the locks that the thread holds. `how` completes "it held the lock when".
  void abandon(int thread, std::string_view how) const;

 private:
  [[nodiscard]] std::string name_of(Index index) const;

  const Object& object_;
  HeldBy held_by_;
};

}  // namespace farside::detail
