#pragma once

#include <deque>

#include "base/budget.hpp"
#include "model/machines/state.hpp"

namespace farside::model::machines {

/// A step is *private* if it touches no shared memory and no lock bit, and disables no other step.
/// Every finished run takes it some time, and ends the same if it is moved to the front. So taking
/// it at once, and never later, loses no final state.
enum class Scope : std::uint8_t { kPrivate, kShared };

constexpr Scope private_if(bool condition) { return condition ? Scope::kPrivate : Scope::kShared; }

/// States that wait to be explored. It keeps the buffers of those that have left.
class Successors {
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
  /// With `successors`, it adds the outcome of every step there. Without, it takes the first
  /// private step in place.
  Steps(const Script& script, State& state, ThreadId thread, Successors* successors)
      : script_(script), state_(state), thread_(thread), successors_(successors) {}

  [[nodiscard]] const Script& script() const { return script_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] ThreadId thread() const { return thread_; }

  /// `effect(State&)` is the step. True if `state()` has changed, and the caller must return.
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
  Successors* successors_;
};

}  // namespace farside::model::machines
