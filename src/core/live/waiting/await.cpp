// How a thread waits for memory in a real job, and how it finds that the wait cannot end.

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/backoff.hpp"
#include "base/sleepers.hpp"
#include "base/text.hpp"
#include "core/live/live_backend.hpp"
#include "core/live/waiting/predicate_reads.hpp"
#include "core/misuse.hpp"

namespace farside::core {
namespace {

using namespace std::chrono_literals;
using Duration = Deadline::duration;
using detail::Sleepers;
using detail::Trigger;

constexpr Duration kShortestSleep = base::Subscription::kSettleTime;
/// How long a thread polls before it asks for notices of writes, where those are needed.
constexpr Duration kLongWait = 20ms;
/// How long a thread in a queue expects each turn before its own to take.
constexpr Duration kTurn = 16us;

/// Puts a thread to sleep between the attempts of one await, and decides for how long.
class Pacer {
 public:
  /// `own` are the node's sleepers, and `slow_poll` is the longest sleep of a thread that has to
  /// look for itself now and then.
  Pacer(ThreadSlot& slot, const Await& await, const base::NodeSleepers& own, WriteNotices& notices,
        Duration slow_poll)
      : slot_(slot),
        await_(await),
        own_(own),
        notices_(notices),
        slow_poll_(slow_poll),
        can_be_woken_(watched() == slot.node->rank() || slot.endpoint->is_direct()) {
    slot_.futex = awaits_value() ? &sleepers_.for_value[await.trigger.value % Sleepers::kValues]
                                 : &sleepers_.for_any_write;
  }
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;
  ~Pacer() { slot_.futex = outer_futex_; }

  /// An attempt and all checks must come between two calls.
  void sleep(const std::optional<DeadlockDetector::Blocked>& blocked) {
    const Deadline due = std::min(
        {await_.deadline, slot_.cancelled_at.load(), blocked ? blocked->due() : Deadline::max()});
    const Deadline now = Deadline::clock::now();
    const Duration left = std::max(due, now) - now;
    if (!subscription_ && std::exchange(was_woken_, false) && ++futile_wakes_ > 2) {
      // Unrelated writes keep waking this thread, and each costs its writer a system call.
      const Duration pause = std::min(kShortestSleep * (futile_wakes_ - 2), kPollInterval);
      return std::this_thread::sleep_for(std::min(pause, left));
    }
    const Duration limit = subscription_ ? sleep_limit(now) : kShortestSleep;
    if (!subscription_) subscription_.emplace(sleepers_, *slot_.futex);
    was_woken_ = subscription_->sleep(std::min(limit, left));
    if (was_woken_) subscription_.reset();
    writes_wake_ = notices_.writes_wake();
    const bool was_long = Deadline::clock::now() - now > kPollInterval;
    if (was_long) futile_wakes_ = 0;
    is_idle_ = was_long && limit > kPollInterval && !was_woken_;
  }

  /// True if the last sleep was long and nobody ended it.
  [[nodiscard]] bool is_idle() const { return is_idle_; }

  [[nodiscard]] bool reads_memory() const { return reads_.network_memory(); }

 private:
  [[nodiscard]] bool awaits_value() const { return await_.trigger.kind == Trigger::Kind::kValue; }
  [[nodiscard]] Rank watched() const {
    return awaits_value() ? await_.trigger.rank : slot_.node->rank();
  }

  /// How long to sleep if nobody wakes the thread: in general, an eighth of its wait so far.
  Duration sleep_limit(Deadline now) {
    if (!reads_memory() || can_be_woken_) reads_.update();
    can_be_woken_ = can_be_woken_ && !reads_.remote_memory();
    if (can_be_woken_ && writes_wake_) return limit_if_woken(now - since_);
    if (can_be_woken_ && now - since_ > kLongWait) notices_.request();

    // Proportional back-off, after Mellor-Crummey and Scott: while a queue moves, those near its
    // head look often, so that no handover waits out a long sleep.
    Duration least = kShortestSleep;
    if (const Word* seen = await_.trigger.last_seen) {
      if (std::exchange(seen_, *seen) != *seen) since_ = now;
      least = kTurn * static_cast<int>((await_.trigger.value - *seen) % Sleepers::kValues);
    }
    return std::min(std::max((now - since_) / 8, least), kPollInterval);
  }

  /// The same for a thread that every write wakes.
  [[nodiscard]] Duration limit_if_woken(Duration waited) const {
    if (await_.trigger.kind == Trigger::Kind::kAnything) return std::min(waited / 8, slow_poll_);
    const bool is_flushing = slot_.open_to == nullptr;
    if (is_flushing || (own_.has_view && !awaits_value())) return slow_poll_;
    // It need not look again. Doing so ever more seldom is nearly free, and keeps a predicate that
    // watches more than it may from hanging.
    return std::max(3 * waited, slow_poll_);
  }

  ThreadSlot& slot_;
  const Await& await_;
  const base::NodeSleepers& own_;
  WriteNotices& notices_;
  Duration slow_poll_;
  bool can_be_woken_;         ///< It has subscribed to the memory that it waits for.
  bool writes_wake_ = false;  ///< As of just before the last attempt.
  Sleepers& sleepers_ = slot_.windows.sleepers_of(static_cast<std::size_t>(watched()));
  PredicateReads reads_{slot_, await_.trigger};
  std::uint32_t* outer_futex_ = slot_.futex;
  Deadline since_ = Deadline::clock::now() - 2ms;  ///< `Backoff` has yielded for that long.
  Word seen_ = 0;
  std::optional<base::Subscription> subscription_;
  bool was_woken_ = false;
  bool is_idle_ = false;
  int futile_wakes_ = 0;
};

}  // namespace

bool LiveBackend::await(Lane& lane, const Await& await) {
  if (lane.batches > 0) lane.endpoint->send_held();
  return await.done() || keep_awaiting(static_cast<ThreadSlot&>(lane), await);
}

bool LiveBackend::keep_awaiting(ThreadSlot& slot, const Await& await) {
  const bool has_deadline = await.deadline != Deadline::max();
  const bool serves = !slot.endpoint->is_direct();
  std::optional<PublishedWait> waiting;
  std::optional<Pacer> pacer;
  std::optional<Blocked> blocked;
  for (base::Backoff backoff;;) {
    const bool is_late = has_deadline && Deadline::clock::now() >= await.deadline;
    if (is_late && !failed_ && !mesh_.has_any_failed()) return false;
    const bool is_idle = pacer && pacer->is_idle();  // serving would wake the fabric's thread
    if (serves && !is_idle && slot.endpoint->serve() && await.done()) return true;
    if (!pacer && !backoff.pause_awake()) {
      waiting.emplace(
          slot.status,
          Wait{.where = await.where, .ranks = await.depends_on, .has_deadline = has_deadline});
      pacer.emplace(slot, await, sleepers_, notices_, deadlocks_.longest_sleep());
    }
    if (pacer) pacer->sleep(blocked);
    if (await.done()) return true;
    if (!pacer && backoff.spinning() && !is_late) continue;
    if (slot.open_to.load(std::memory_order_relaxed) == nullptr) threads_.catch_up(slot);
    try {
      check_not_cancelled(slot);
      check_health(await.depends_on);
      if (pacer) check_can_end(slot, await, pacer->reads_memory(), blocked);
    } catch (...) {
      if (await.done()) return true;  // a peer's last put may have come just before its end
      throw;
    }
    if (is_late) return false;
  }
}

/// A predicate that may be watching a clock counts as blocked only if it reads network memory, and
/// the ranks that it depends on have finished. An object's method needs every participant, so there
/// one finished rank is enough.
void LiveBackend::check_can_end(ThreadSlot& slot, const Await& await, bool reads_memory,
                                std::optional<Blocked>& blocked) {
  check_not_poisoned();
  if (await.deadline != Deadline::max()) return;
  if (!blocked || blocked->role() == Blocked::Role::kUncertain) {
    Blocked::Role role = slot.status.idle ? Blocked::Role::kPassive : Blocked::Role::kThrows;
    if (await.trigger.kind == Trigger::Kind::kAnything) {
      if (!reads_memory) return;
      const std::size_t needed = Call::current() == nullptr ? await.depends_on.size() : 1;
      const std::size_t finished = directory_.finished_among(await.depends_on).size();
      if (finished == 0 || finished < needed) role = Blocked::Role::kUncertain;
    }
    if (!blocked || blocked->role() != role) blocked.emplace(deadlocks_, slot, role);
  }
  const std::optional<std::string> waits = blocked->poll();
  if (!waits) return;
  const Ranks finished = directory_.finished_among(await.depends_on);
  const std::string gone = finished.empty() ? "every"
                                            : fmt::format("{} {} finished, and every other",
                                                          base::format_ranks(finished),
                                                          finished.size() == 1 ? "has" : "have");
  misuse(await.where,
         fmt::format("deadlock: {} thread of the job is blocked ({}); take locks, build objects "
                     "and call collectives in the same order on all their participants, and let no "
                     "node return while another waits for it",
                     gone, *waits));
}

void LiveBackend::poison(const Ownership& object, std::string_view cause,
                         std::optional<Word> argument) noexcept {
  if (fork_.is_inherited() || failed_) return;
  directory_.poison(claim_of(object), cause, argument);
  threads_.wake_all();
}

/// If one of this thread's calls in progress is on a poisoned object, returns the cause.
std::optional<std::string> LiveBackend::find_poison() const {
  for (const Call* call = Call::current(); call != nullptr; call = call->outer()) {
    if (&call->object().node() != &node_) continue;
    std::string cause =
        directory_.poison_of(claim_of(call->object().ownership()), call->arguments());
    if (!cause.empty()) return cause;
  }
  return std::nullopt;
}

void LiveBackend::check_not_poisoned() {
  if (const auto cause = find_poison()) misuse(Call::current()->where(), *cause);
}

/// Only tries of poisoned locks count, so it does not matter what else the loop tries in between.
void LiveBackend::note_failed_try() {
  constexpr int kMostTries = 1000;
  if (!find_poison()) return;
  int& tries = static_cast<ThreadSlot&>(enter(node_, Where::current())).poisoned_tries;
  tries = (tries + 1) % kMostTries;
  if (tries == 0) check_not_poisoned();
}

void LiveBackend::remove(const detail::LockHolders& holders) noexcept {
  if (fork_.is_inherited()) return;
  deadlocks_.remove(holders);
  if (std::uncaught_exceptions() > 0) return;  // the waiters should get that exception instead
  for (int thread = 0; thread < identity_.max_threads; ++thread) {
    holders.abandon(thread, "its node destroyed that lock");
  }
}

}  // namespace farside::core
