// A `Notifier` in a real job. Writers wake a futex, on which epoll cannot wait, so a thread sleeps
// on the futex and then writes to an eventfd.

#include <sys/eventfd.h>

#include <condition_variable>
#include <system_error>
#include <thread>
#include <tuple>

#include "base/fork.hpp"
#include "base/signals.hpp"
#include "base/sleepers.hpp"
#include "base/system.hpp"
#include "core/live/live_backend.hpp"
#include "core/live/waiting/predicate_reads.hpp"

namespace farside::core {

class LiveBackend::LiveNotifier final : public Notifying {
 public:
  explicit LiveNotifier(LiveBackend& backend)
      : backend_(backend.shared_from_this()),
        event_([] { return eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK); }) {
    if (!event_) base::throw_system_error("make an event descriptor");
    try {
      const base::SignalsBlocked blocked;
      thread_ = std::thread(&LiveNotifier::forward_wake_ups, this);
    } catch (const std::system_error& error) {
      base::throw_system_error("start a thread", error.code().value());
    }
  }
  LiveNotifier(const LiveNotifier&) = delete;
  LiveNotifier& operator=(const LiveNotifier&) = delete;

  ~LiveNotifier() override {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
      if (limit_) base::wake(futex());
    }
    changed_.notify_one();
    thread_.join();
  }

  [[nodiscard]] int descriptor() const override { return event_.get(); }
  [[nodiscard]] bool is_inherited() const override { return backend_->is_inherited(); }

  bool arm(Lane& lane, detail::Predicate attempt) override {
    std::unique_lock lock(mutex_);
    eventfd_t count = 0;
    eventfd_read(event_.get(), &count);
    const bool is_subscribed = limit_.has_value();
    lock.unlock();
    try {
      if (is_subscribed ? stay_subscribed(lane, attempt) : subscribe(lane, attempt)) return true;
    } catch (...) {
      make_readable();
      throw;
    }
    make_readable();
    return false;
  }

 private:
  using Duration = Deadline::duration;

  [[nodiscard]] std::uint32_t& futex() const { return backend_->sleepers_.for_any_write; }
  void make_readable() const { eventfd_write(event_.get(), 1); }

  /// Hands the thread a new subscription, unless `attempt` succeeds.
  bool subscribe(Lane& lane, detail::Predicate attempt) {
    PredicateReads reads(lane, {});
    if (attempt()) return false;  // so that a busy loop costs writers nothing
    auto subscription = std::make_unique<base::Subscription>(backend_->sleepers_, futex());
    const Deadline settled = Deadline::clock::now() + base::Subscription::kSettleTime;
    const bool writes_wake = backend_->notices_.writes_wake();
    lane.endpoint->serve();
    for (bool is_last = false; !is_last; detail::relax()) {
      is_last = Deadline::clock::now() >= settled;
      if (attempt()) return false;
    }
    reads.update();
    if (!writes_wake && !reads.remote_memory()) backend_->notices_.request();
    {
      const std::scoped_lock lock(mutex_);
      subscription_ = std::move(subscription);
      limit_ = writes_wake && !reads.remote_memory() ? Duration::max() : kPollInterval;
    }
    changed_.notify_one();
    return true;
  }

  /// For a loop that something else has woken, while the thread still sleeps.
  bool stay_subscribed(Lane& lane, detail::Predicate attempt) {
    PredicateReads reads(lane, {});
    lane.endpoint->serve();
    if (attempt()) return false;
    reads.update();
    if (reads.remote_memory()) base::wake(futex());  // the next subscription will poll
    return true;
  }

  void forward_wake_ups() {
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [&] { return limit_ || is_stopping_; });
      if (is_stopping_) return;
      const Duration limit = *limit_;
      lock.unlock();
      std::ignore = subscription_->sleep(limit);
      lock.lock();
      subscription_.reset();
      limit_.reset();
      // Unlocked, since the loop may run at once. If it has armed again, it wakes once in vain.
      lock.unlock();
      make_readable();
      lock.lock();
    }
  }

  std::shared_ptr<LiveBackend> backend_;
  base::Uninherited event_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<base::Subscription> subscription_;
  std::optional<Duration> limit_;  ///< How long the thread sleeps. Set while it is subscribed.
  bool is_stopping_ = false;
  std::thread thread_;
};

std::unique_ptr<Notifying> LiveBackend::make_notifier() {
  fork_.check();
  return std::make_unique<LiveNotifier>(*this);
}

}  // namespace farside::core
