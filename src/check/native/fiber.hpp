#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/system.hpp"
#include "core/lane.hpp"

namespace farside::checker {

/// A stack to run one of the program's threads on, with its own share of the state that real
/// threads keep in thread-local storage: the library's, and the exceptions in flight.
class Fiber {
 public:
  /// As much as a real thread has. Only the pages that are used cost memory.
  static constexpr std::size_t kStackBytes = 8 << 20;

  /// `task` runs from its start on the first `resume`, and again on the one after it has returned.
  Fiber(std::function<void()> task, core::Lane& lane);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Runs the fiber until it pauses, its task returns, or it is dropped.
  void resume();

  /// On the fiber: returns from `resume`.
  void pause();

  /// On the fiber, or in a signal handler that interrupted it: gives up its task without unwinding.
  /// What the task's stack owns is leaked.
  [[noreturn]] void drop(int signal);

  /// True from a task's start to its end.
  [[nodiscard]] bool busy() const { return busy_; }
  /// What `drop` was given, if it ended the last `resume`; else 0.
  [[nodiscard]] int dropped_by() const { return dropped_by_; }

  /// How far below the top of its stack a frame is.
  [[nodiscard]] std::size_t depth_of(const void* frame) const {
    return static_cast<std::size_t>(stack_.data() + stack_.size() -
                                    static_cast<const std::byte*>(frame));
  }

  /// While it is paused: its innermost call scope, or null.
  [[nodiscard]] const Call* call() const { return other_side_.state.call; }

  /// The fiber that this thread is running, or null.
  [[nodiscard]] static Fiber* running() { return current; }
  /// How often this thread has resumed any.
  [[nodiscard]] static std::uint64_t resumptions() { return count; }

 private:
  /// The Itanium ABI's `__cxa_eh_globals`.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  /// The fiber's while it is paused, and its caller's while it runs.
  struct ThreadLocals {
    detail::ThreadState state;
    core::Lane* lane;
    Exceptions exceptions;
  };

  struct Entry;

  void prepare();
  void swap_thread_locals();

  static constinit thread_local Fiber* current;
  static constinit thread_local std::uint64_t count;

  std::function<void()> task_;
  core::Lane& lane_;
  base::Mapping stack_;
  void* context_ = nullptr;  ///< Where the side that is not running goes on.
  ThreadLocals other_side_ = {};
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
  bool busy_ = false;
  int dropped_by_ = 0;
};

}  // namespace farside::checker
