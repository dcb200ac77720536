// The attached threads, spawned threads and daemons of a node in a real job.

#include <pthread.h>

#include <system_error>
#include <thread>

#include "base/sleepers.hpp"
#include "base/system.hpp"
#include "base/threads.hpp"
#include "core/live/live_backend.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::core {
namespace {

/// How long an exception that unwinds past a `Thread` lets that thread go on waiting.
constexpr std::chrono::seconds kUnwindingGrace(2);

/// Runs in a child that `fork` has just made, so that every call takes the path that refuses it.
void detach_inherited() {
  current_lane = nullptr;
  base::sleep_observer = nullptr;
  close_inline_path(detail::this_thread);
}

}  // namespace

/// Owns a thread slot. The thread that is to use it calls `bind_to_this_thread`.
class LiveBackend::LiveAttachment final : public Attached {
 public:
  explicit LiveAttachment(LiveBackend& backend)
      : backend_(backend.shared_from_this()), slot_(backend.threads_.acquire_slot()) {}
  LiveAttachment(const LiveAttachment&) = delete;
  LiveAttachment& operator=(const LiveAttachment&) = delete;

  ~LiveAttachment() override {
    if (backend_->is_inherited()) return;
    if (find_lane(backend_->node_) == &slot_) detach();
    backend_->threads_.release_slot(slot_);
    known_.reset();
    backend_->deadlocks_.release_probes();
  }

  [[nodiscard]] ThreadSlot& slot() const { return slot_; }

  void bind_to_this_thread() {
    [[maybe_unused]] static const int forks = pthread_atfork(nullptr, nullptr, detach_inherited);
    thread_local const ThreadExitGuard exit_guard;
    known_.emplace(backend_->deadlocks_.job());
    backend_->threads_.set_thread(slot_, true);
    slot_.outer = std::exchange(current_lane, &slot_);
    base::sleep_observer = &slot_.status;
    detail::fence();
  }

 private:
  /// A thread may end while it is attached. Its slots must then forget its thread-local state.
  struct ThreadExitGuard {
    ~ThreadExitGuard() {
      for (Lane* lane = current_lane; lane != nullptr; lane = lane->outer) {
        if (lane->simulator != nullptr) continue;
        static_cast<LiveBackend&>(lane->node->backend())
            .threads_.set_thread(static_cast<ThreadSlot&>(*lane), false);
      }
      close_inline_path(detail::this_thread);
    }
  };

  /// A detaching thread has no next call to throw a kept error from, so the error fails the node. A
  /// peer's failure is the exception, since the other threads learn of that themselves.
  void report_kept_error() {
    const std::exception_ptr error = std::exchange(slot_.kept_error, nullptr);
    if (!error) return;
    const std::optional<Rank> blamed = rank_blamed_by(error);
    if (!blamed || !backend_->mesh_.has_failed(*blamed)) backend_->fail(error);
  }

  void detach() noexcept {
    Node& node = backend_->node_;
    report_kept_error();
    node.without_throwing([&] { node.global_fence(); });
    report_kept_error();
    backend_->deadlocks_.abandon_locks(slot_.index);
    Lane** next = &current_lane;
    while (*next != &slot_) next = &(*next)->outer;
    *next = slot_.outer;
    const bool is_live = current_lane != nullptr && current_lane->simulator == nullptr;
    base::sleep_observer = is_live ? &static_cast<ThreadSlot*>(current_lane)->status : nullptr;
    close_inline_path(detail::this_thread);
    if (current_lane != nullptr) current_lane->open_to = nullptr;  // so that it reopens both paths
  }

  std::shared_ptr<LiveBackend> backend_;
  ThreadSlot& slot_;
  std::optional<base::KnownThread> known_;
};

/// A thread from `spawn` or `spawn_daemon`.
class LiveBackend::LiveThread final : public Running {
 public:
  /// How long the thread's index stays taken.
  enum class Index : unsigned char { kUntilJoined, kUntilEnded };

  LiveThread(LiveBackend& backend, std::function<void()> body, Index index)
      : backend_(backend.shared_from_this()), reserves_index_(index == Index::kUntilJoined) {
    // On the spawning thread, so that `spawn` itself throws if there is no free slot.
    auto attachment = std::make_unique<LiveAttachment>(backend);
    slot_ = &attachment->slot();
    index_ = slot_->index;
    reserve_index(true);
    try {
      thread_ = std::thread(&LiveThread::run, this, std::move(attachment), std::move(body));
    } catch (const std::system_error& error) {
      reserve_index(false);
      base::throw_system_error("start a thread", error.code().value());
    }
  }
  LiveThread(const LiveThread&) = delete;
  LiveThread& operator=(const LiveThread&) = delete;

  ~LiveThread() override {
    if (!thread_.joinable()) return;
    if (backend_->is_inherited()) {
      std::construct_at(&thread_);  // it runs only in the parent, so it cannot be joined
      return;
    }
    if (std::uncaught_exceptions() > exceptions_at_start_) {
      // The thread may be waiting for something that the unwinding thread will now never do.
      const std::scoped_lock lock(mutex_);
      if (slot_ != nullptr) {
        slot_->cancelled_at = Deadline::clock::now() + kUnwindingGrace;
        slot_->wake();
      }
    }
    backend_->node_.without_throwing([&] { join(); });
  }

  void join() override {
    backend_->check_not_forked();
    if (Lane* lane = find_lane(backend_->node_)) await_end(static_cast<ThreadSlot&>(*lane));
    thread_.join();
    reserve_index(false);
    if (error_) std::rethrow_exception(error_);
  }

  [[nodiscard]] bool has_ended() const { return ended_; }

 private:
  void await_end(ThreadSlot& joiner) {
    const InCall in_call;
    backend_->threads_.catch_up(joiner);
    if (joiner.batches > 0) backend_->node_.without_throwing([&] { joiner.endpoint->send_held(); });
    const PublishedWait waiting(joiner.status, {.kind = Wait::Kind::kJoin, .thread = index_});
    Blocked blocked(backend_->deadlocks_, joiner, Blocked::Role::kPassive);
    joiner_ = &joiner;
    for (;;) {
      const base::Subscription wakeup(joiner.join_futex);  // first, so that no wake-up is lost
      if (ended_) return;
      backend_->threads_.catch_up(joiner);
      std::ignore = blocked.poll();
      const Deadline now = Deadline::clock::now();
      Deadline due = std::max(blocked.due(), now);
      // A closed lane has a flush to test. A join inside a predicate is not on the slot's futex.
      if (joiner.open_to == nullptr || joiner.futex != &joiner.join_futex) {
        due = std::min(due, now + backend_->deadlocks_.longest_sleep());
      }
      std::ignore = wakeup.sleep(due - now);
    }
  }

  void reserve_index(bool reserved) {
    if (reserves_index_) backend_->threads_.set_reserved(index_, reserved);
  }

  void run(std::unique_ptr<LiveAttachment> attachment, std::function<void()> body) noexcept {
    attachment->bind_to_this_thread();
    try {
      body();
    } catch (const Cancelled&) {
      error_ = std::current_exception();  // the exception that is unwinding is the real cause
    } catch (...) {
      error_ = std::current_exception();
      backend_->fail(error_);
    }
    body = nullptr;  // what it captured may need the node
    {
      const std::scoped_lock lock(mutex_);
      slot_ = nullptr;
    }
    attachment.reset();
    ended_ = true;
    if (ThreadSlot* joiner = joiner_) base::wake(joiner->join_futex);
  }

  std::shared_ptr<LiveBackend> backend_;
  bool reserves_index_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  int index_ = 0;
  std::mutex mutex_;
  ThreadSlot* slot_ = nullptr;  ///< While the thread has it.
  std::exception_ptr error_;
  std::atomic<bool> ended_ = false;
  std::atomic<ThreadSlot*> joiner_ = nullptr;
  std::thread thread_;
};

/// A daemon's waits, which also end once every participant has let go of its object.
class LiveBackend::LiveDaemon final : public Daemon {
 public:
  LiveDaemon(LiveBackend& backend, ClaimId object, const std::string& name)
      : backend_(backend), object_(object) {
    status_.set_daemon_of(name);
  }

 private:
  bool await_erased(bool needs_write, detail::Predicate ready, Where where) override {
    using Kind = detail::Trigger::Kind;
    bool is_ready = false;
    const auto is_ready_or_abandoned = [&] {
      const std::uint64_t closed = backend_.directory_.closed_claims();
      if (std::exchange(closed_claims_, closed) != closed) {
        is_abandoned_ = backend_.directory_.is_abandoned(object_);
      }
      is_ready = ready();
      return is_ready || is_abandoned_;
    };
    status_.idle = true;
    // It depends on no peer: a user that fails lets go, and the others are still served.
    backend_.node_.await_trigger({needs_write ? Kind::kWrite : Kind::kAnything},
                                 is_ready_or_abandoned, {backend_.rank()}, where);
    status_.idle = false;
    return is_ready;
  }

  LiveBackend& backend_;
  ClaimId object_;
  std::uint64_t closed_claims_ = 0;
  bool is_abandoned_ = false;
  WaitStatus& status_ = static_cast<ThreadSlot*>(current_lane)->status;
};

std::unique_ptr<Attached> LiveBackend::attach() {
  fork_.check();
  if (const std::scoped_lock lock(mutex_); left_) {
    throw UsageError("this node's job has ended; attach threads only while it runs");
  }
  auto attachment = std::make_unique<LiveAttachment>(*this);
  attachment->bind_to_this_thread();
  return attachment;
}

std::unique_ptr<Running> LiveBackend::spawn(std::function<void()> body) {
  return std::make_unique<LiveThread>(*this, std::move(body), LiveThread::Index::kUntilJoined);
}

std::function<void()> LiveBackend::as_daemon(const Ownership& object,
                                             std::function<void(Daemon&)> body) {
  return [this, claim = claim_of(object), name = name_of(object), body = std::move(body)] {
    LiveDaemon daemon(*this, claim, name);
    body(daemon);
  };
}

void LiveBackend::spawn_detached(std::function<void()> body) {
  auto thread =
      std::make_unique<LiveThread>(*this, std::move(body), LiveThread::Index::kUntilEnded);
  std::vector<std::unique_ptr<Running>> ended;  // joined once the lock is released
  const std::scoped_lock lock(mutex_);
  for (std::unique_ptr<Running>& daemon : daemons_) {
    if (static_cast<LiveThread&>(*daemon).has_ended()) ended.push_back(std::move(daemon));
  }
  std::erase(daemons_, nullptr);
  daemons_.push_back(std::move(thread));
}

void LiveBackend::join_daemons() noexcept {
  for (;;) {
    std::vector<std::unique_ptr<Running>> daemons;  // joined once the lock is released
    const std::scoped_lock lock(mutex_);
    daemons.swap(daemons_);
    if (daemons.empty()) return;
  }
}

void LiveBackend::check_not_cancelled(const ThreadSlot& slot) {
  const Deadline moment = slot.cancelled_at;
  if (moment != Deadline::max() && Deadline::clock::now() >= moment) throw Cancelled();
}

}  // namespace farside::core
