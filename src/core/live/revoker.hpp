#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "base/signals.hpp"
#include "farside/types.hpp"

namespace farside::core {

/// Revokes the access of failed ranks. That may take time, so it runs on a thread that exists only
/// while there is work. Thread-safe.
class Revoker {
 public:
  /// `revoke` must not throw.
  explicit Revoker(std::function<void(Rank)> revoke) : revoke_(std::move(revoke)) {}

  /// Queues `rank`, and returns at once.
  void enqueue(Rank rank) {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(rank);
    if (working_) return;
    const base::SignalsBlocked blocked;
    thread_ = std::jthread([this] { work(); });
    working_ = true;
  }

  /// Waits until all that are queued have been revoked.
  void wait() {
    std::jthread last;  // joined once the lock is released
    const std::scoped_lock lock(mutex_);
    last.swap(thread_);
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const Rank rank = waiting_.front();
      lock.unlock();
      revoke_(rank);
      lock.lock();
    }
    working_ = false;
  }

  std::function<void(Rank)> revoke_;
  std::mutex mutex_;
  std::deque<Rank> waiting_;
  bool working_ = false;
  std::jthread thread_;
};

}  // namespace farside::core
