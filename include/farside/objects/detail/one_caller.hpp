#pragma once

// For calls that one thread of a node may make at a time. A call that overlaps another is refused
// with UsageError, and one that is let in sees all that the earlier ones stored.

#include <atomic>

#include "farside/object.hpp"

namespace farside::detail {

/// Admits one thread at a time. Entering costs one locked instruction, and so is a memory fence.
class OneCaller {
 public:
  /// The calling thread is inside from construction to destruction.
  class Scope {
   public:
    Scope(OneCaller& guard, const Call& call) : guard_(guard) { guard.enter(call); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { guard_.leave(); }

   private:
    OneCaller& guard_;
  };

  void enter(const Call& call) {
    if (Word idle = 0; !is_busy_.compare_exchange_strong(idle, 1)) [[unlikely]] {
      refuse(call);
    }
  }
  void leave() { is_busy_.store(0, std::memory_order_release); }

  [[noreturn]] static void refuse(const Call& call);

 private:
  std::atomic<Word> is_busy_ = 0;
};

/// A OneCaller that is biased to one thread. The first thread to call enters with plain loads and
/// stores, until a second one calls. From then on every entry costs a locked instruction.
class BiasedOneCaller {
 public:
  class Scope {
   public:
    [[gnu::always_inline]] Scope(BiasedOneCaller& guard, const Call& call)
        : guard_(guard),
          thread_(call.object().node().thread_index()),
          is_biased_(guard.try_enter_biased(thread_)),
          is_owner_(is_biased_ || guard.enter_unbiased(call, thread_)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    [[gnu::always_inline]] ~Scope() {
      if (is_owner_) [[likely]] {
        guard_.leave_biased();
      } else {
        guard_.unbiased_.leave();
      }
    }

    [[nodiscard]] int thread() const { return thread_; }
    /// If true, this thread made all earlier calls too.
    [[nodiscard]] bool is_biased() const { return is_biased_; }

   private:
    BiasedOneCaller& guard_;
    int thread_;
    bool is_biased_;
    bool is_owner_;
  };

  /// Enters only if `thread` made all earlier calls, and is in none of them.
  [[gnu::always_inline]] bool try_enter_biased(int thread) {
    if (owner_.load(std::memory_order_relaxed) != thread) return false;
    if (owner_is_inside_.load(std::memory_order_relaxed) != 0) return false;
    owner_is_inside_.store(1, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // the revoking thread fences this one
    if (owner_.load(std::memory_order_acquire) == thread) return true;
    leave_biased();
    return false;
  }
  [[gnu::always_inline]] void leave_biased() {
    owner_is_inside_.store(0, std::memory_order_release);
  }

 private:
  static constexpr std::int64_t kNotYet = -1;
  static constexpr std::int64_t kRevoked = -2;

  /// True if `thread` has become the owner, and so must leave as one.
  bool enter_unbiased(const Call& call, int thread);
  void revoke(const Call& call, std::int64_t owner);

  std::atomic<std::int64_t> owner_ = kNotYet;  ///< A thread's index, or one of the two constants.
  std::atomic<Word> owner_is_inside_ = 0;
  OneCaller unbiased_;
};

}  // namespace farside::detail
