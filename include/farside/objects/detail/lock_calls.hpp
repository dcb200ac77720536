#pragma once

#include <optional>

#include "farside/detail/lock_holders.hpp"
#include "farside/object.hpp"
#include "farside/spec/perform.hpp"

namespace farside::detail {

/// What one thread remembers about a lock.
struct ThreadLockState {
  bool holds = false;    ///< Also set by `gave_up`, since the thread may not queue again.
  bool gave_up = false;  ///< Its wait for the lock threw.
  Word ticket = 0;
  Word handovers = 0;              ///< What is left of the budget of an AsymmetricLock.
  std::optional<std::size_t> row;  ///< Its row in a ReplicatedTicketLock, once it has one.
};

/// The part of lock, try_lock and unlock that all locks share. Each checks that the thread may make
/// the call, and then runs `algorithm` on the thread's state, or the specification instead.
class LockCalls {
 public:
  /// A function, so that a real run never builds the specification.
  using GetSpecification = const spec::Specification& (*)();

  LockCalls(const Object& lock, GetSpecification specification);

  template <class Algorithm>
  void lock(Where where, Algorithm algorithm) {
    const Call call(lock_, "lock", where);
    ThreadLockState& state = check_may_lock();
    try {
      call.is_abstract() ? void(spec::perform(call, specification_())) : algorithm(state);
    } catch (...) {
      state.holds = state.gave_up = true;
      holders_.give_up();
      throw;
    }
    state.holds = true;
  }

  template <class Algorithm>
  bool try_lock(Where where, Algorithm algorithm) {
    const Call call(lock_, "try_lock", where);
    ThreadLockState& state = check_may_lock();
    state.holds = call.is_abstract() ? spec::perform(call, specification_()).value<bool>()
                                     : call.returns(algorithm(state));
    if (!state.holds) holders_.note_failed_try();
    return state.holds;
  }

  template <class Algorithm>
  void unlock(Where where, Algorithm algorithm) noexcept {
    const Call call(lock_, "unlock", where);
    lock_.node().without_throwing([&] {
      ThreadLockState& state = states_.mine();
      if (!state.holds || state.gave_up) refuse_to_unlock();
      state.holds = false;
      call.is_abstract() ? void(spec::perform(call, specification_())) : algorithm(state);
    });
  }

  /// The thread's state if it has the inline path, and otherwise null. No rank has failed then, and
  /// no checker watches, so a call that need not wait may skip the three above and their `Call`.
  [[nodiscard]] ThreadLockState* direct_state() {
    return is_direct(&lock_.node()) ? &states_.of(this_thread.index) : nullptr;
  }

 private:
  /// Throws if this thread holds the lock, or if a participant, which may hold it, has failed.
  [[gnu::always_inline]] ThreadLockState& check_may_lock() {
    ThreadLockState& state = states_.mine();
    if (state.holds) refuse_to_lock();
    if (!is_direct(&lock_.node())) lock_.node().check_alive(lock_.participants());
    return state;
  }
  [[noreturn]] void refuse_to_lock() const;
  [[noreturn]] void refuse_to_unlock() const;

  const Object& lock_;
  GetSpecification specification_;
  PerThread<ThreadLockState> states_;
  LockHolders holders_;
};

}  // namespace farside::detail
