#pragma once

// What the two machines share: the way that steps are offered, the CPU's steps, and the search.

#include <deque>
#include <set>
#include <vector>

#include "base/budget.hpp"
#include "model/machines/state.hpp"

namespace farside::model::machines {

/// A step is *private* if it touches no shared memory and no lock bit, and disables no other step.
/// Every finished run takes it some time, and ends the same if it is moved to the front. So taking
/// it at once, and never later, loses no final state.
enum class Scope : std::uint8_t { kPrivate, kShared };

constexpr Scope private_if(bool condition) { return condition ? Scope::kPrivate : Scope::kShared; }

/// The states that have yet to be explored. It reuses the buffers of those that were popped.
class StateStack {
 public:
  State& push(const State& state) {
    base::Budget::charge(state.words());
    if (size_ == states_.size()) states_.emplace_back();
    return states_[size_++] = state;
  }
  void pop(State& state) { std::swap(state, states_[--size_]); }
  [[nodiscard]] State& operator[](std::size_t index) { return states_[index]; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::deque<State> states_;
  std::size_t size_ = 0;
};

/// Receives the steps that one thread and its queue pairs can take in one state.
class Steps {
 public:
  /// If `successors` is not null, the state after each offered step is pushed there. Otherwise the
  /// first private step is applied to `state` itself.
  Steps(const Script& script, State& state, ThreadId thread, StateStack* successors)
      : script_(script), state_(state), thread_(thread), successors_(successors) {}

  [[nodiscard]] const Script& script() const { return script_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] ThreadId thread() const { return thread_; }

  /// Offers the step that `effect(State&)` performs. Returns true if it changed `state()` in place,
  /// in which case the caller must return at once.
  template <class Effect>
  bool offer(Scope scope, Effect effect) {
    if (successors_ != nullptr) {
      effect(successors_->push(state_));
      return false;
    }
    if (scope == Scope::kPrivate) effect(state_);
    return scope == Scope::kPrivate;
  }

 private:
  const Script& script_;
  State& state_;
  ThreadId thread_;
  StateStack* successors_;
};

/// Offers the thread's next statement and its store buffer's oldest entry.
bool offer_cpu_steps(Steps& steps);

/// The nodes that a thread has queue pairs to.
std::vector<Rank> peers_of(const Script& script, const Script::Thread& thread);

/// True if a put of this thread to `peer`, posted or still to come, has yet to read its source.
bool has_put_to_read(const Steps& steps, Rank peer);

/// Offers the steps of the thread's queue pair to `peer`. Returns true once an `offer` does.
using NicSteps = bool (*)(Steps& steps, Rank peer);

/// Visits every state of the machine that has these NICs, and returns those in which a run ends.
std::set<FinalState> explore(const Script& script, NicSteps nic_steps, base::Budget& budget);

}  // namespace farside::model::machines
