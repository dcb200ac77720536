// How a live node's thread waits for memory.

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/backoff.hpp"
#include "base/ranks.hpp"
#include "base/sleepers.hpp"
#include "core/live/live_host.hpp"
#include "core/misuse.hpp"

namespace farside::core {
namespace {

using namespace std::chrono_literals;
using Duration = Deadline::duration;
using detail::Sleepers;
using detail::Trigger;

constexpr Duration kShortestSleep = 50us;
/// The longest sleep that the awaited write may fail to end.
constexpr Duration kPollInterval = 1ms;
/// How long a thread in a queue expects each turn before its own to take.
constexpr Duration kTurn = 16us;

/// Puts a thread to sleep between the attempts of one await.
class Sleeper {
 public:
  /// `writes_wake` says whether every write to this node's memory wakes its sleepers.
  Sleeper(Seat& seat, const Await& await, bool writes_wake, Duration longest)
      : seat_(seat),
        await_(await),
        longest_(longest),
        awaits_value_(await.trigger.kind == Trigger::Kind::kValue),
        sleepers_(seat.windows.sleepers_of(static_cast<std::size_t>(watched()))),
        is_woken_(writes_wake && (watched() == seat.node->rank() || seat.endpoint->is_direct())),
        remote_reads_(count_remote_reads()) {
    detail::this_thread.loaded = false;
    seat_.futex = awaits_value_ ? &sleepers_.for_value[await.trigger.value % Sleepers::kValues]
                                : &sleepers_.for_any_write;
  }
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;
  ~Sleeper() { seat_.futex = outer_futex_; }

  void sleep() {
    const Deadline now = Deadline::clock::now();
    const Duration left = std::max(await_.deadline, now) - now;
    if (!subscription_ && std::exchange(was_woken_, false) && ++futile_wakes_ > 2) {
      // Others keep writing something else, and would pay a system call each time.
      const Duration pause = std::min(kShortestSleep * (futile_wakes_ - 2), kPollInterval);
      return std::this_thread::sleep_for(std::min(pause, left));
    }
    const Duration limit = subscription_ ? next_look(now) : kShortestSleep;
    if (!subscription_) subscription_.emplace(sleepers_, *seat_.futex);
    was_woken_ = subscription_->sleep(std::min(limit, left));
    if (was_woken_) subscription_.reset();
    if (Deadline::clock::now() - now > kPollInterval) futile_wakes_ = 0;
  }

  /// True if an attempt has read network memory since the thread began to sleep.
  [[nodiscard]] bool reads_memory() const { return reads_remotely_ || detail::this_thread.loaded; }

 private:
  [[nodiscard]] Rank watched() const {
    return awaits_value_ ? await_.trigger.rank : seat_.node->rank();
  }

  /// How long to sleep if nobody wakes the thread: an eighth of what it has waited so far.
  Duration next_look(Deadline now) {
    if (!reads_memory() || is_woken_) reads_remotely_ = count_remote_reads() != remote_reads_;
    is_woken_ = is_woken_ && !reads_remotely_;
    if (is_woken_ && await_.trigger.kind != Trigger::Kind::kAnything) return longest_;
    if (is_woken_) return std::min((now - since_) / 8, longest_);

    // Proportional back-off, after Mellor-Crummey and Scott: while a queue moves, those near its
    // head look often, so that no handover waits out a long sleep.
    Duration least = kShortestSleep;
    if (const Word* seen = await_.trigger.last_seen) {
      if (std::exchange(seen_, *seen) != *seen) since_ = now;
      least = kTurn * static_cast<int>((await_.trigger.value - *seen) % Sleepers::kValues);
    }
    return std::min(std::max((now - since_) / 8, least), kPollInterval);
  }

  /// If that grows, the predicate watches another node's memory.
  [[nodiscard]] Word count_remote_reads() const {
    Word reads = 0;
    for (Rank peer = 0; !awaits_value_ && peer < seat_.node->size(); ++peer) {
      const Traffic& sent = seat_.traffic[static_cast<std::size_t>(peer)];
      if (peer == seat_.node->rank()) continue;
      reads += sent.word_gets.value() + sent.other_gets.value() + sent.atomics.value();
    }
    return reads;
  }

  Seat& seat_;
  const Await& await_;
  Duration longest_;
  bool awaits_value_;
  Sleepers& sleepers_;
  bool is_woken_;  ///< The write that it waits for will wake it.
  Word remote_reads_;
  bool reads_remotely_ = false;
  std::uint32_t* outer_futex_ = seat_.futex;
  Deadline since_ = Deadline::clock::now() - 2ms;  ///< It has yielded for that long.
  Word seen_ = 0;
  std::optional<base::Subscription> subscription_;
  bool was_woken_ = false;
  int futile_wakes_ = 0;
};

}  // namespace

bool LiveHost::await(Lane& lane, const Await& await) {
  if (lane.batches > 0) lane.endpoint->send_held();
  return await.done() || keep_awaiting(static_cast<Seat&>(lane), await);
}

bool LiveHost::keep_awaiting(Seat& seat, const Await& await) {
  const bool has_deadline = await.deadline != Deadline::max();
  const bool serves = !seat.endpoint->is_direct();
  std::optional<Waiting> waiting;
  std::optional<Sleeper> sleeper;
  std::optional<Blocked> blocked;
  for (base::Backoff backoff;;) {
    const bool is_late = has_deadline && Deadline::clock::now() >= await.deadline;
    if (is_late && !failed_ && !any_peer_failed_) return false;
    if (serves && seat.endpoint->serve() && await.done()) return true;
    if (!sleeper && !backoff.pause_awake()) {
      waiting.emplace(
          seat.activity,
          Wait{.where = await.where, .ranks = await.depends_on, .has_deadline = has_deadline});
      sleeper.emplace(seat, await, writes_wake_, deadlocks_.longest_sleep());
    }
    if (sleeper) sleeper->sleep();
    if (await.done()) return true;
    if (!sleeper && backoff.spinning() && !is_late) continue;
    if (seat.open_to.load(std::memory_order_relaxed) == nullptr) crew_.attend(seat);
    try {
      check_not_cancelled(seat);
      check_health(await.depends_on);
      if (sleeper) check_can_end(seat, await, sleeper->reads_memory(), blocked);
    } catch (...) {
      if (await.done()) return true;  // a peer's last put may have come just before its end
      throw;
    }
    if (is_late) return false;
  }
}

/// A predicate that may be watching a clock counts as blocked only if it reads network memory, and
/// the ranks that it depends on have finished. An object's method needs every participant, so for
/// it one is enough.
void LiveHost::check_can_end(Seat& seat, const Await& await, bool reads_memory,
                             std::optional<Blocked>& blocked) {
  check_not_poisoned();
  if (await.deadline != Deadline::max()) return;
  if (!blocked || blocked->role() == Blocked::Role::kSeems) {
    Blocked::Role role = seat.activity.idle ? Blocked::Role::kPassive : Blocked::Role::kThrows;
    if (await.trigger.kind == Trigger::Kind::kAnything) {
      if (!reads_memory) return;
      const std::size_t needed = Call::current() == nullptr ? await.depends_on.size() : 1;
      const std::size_t finished = directory_.finished_among(await.depends_on).size();
      if (finished == 0 || finished < needed) role = Blocked::Role::kSeems;
    }
    if (!blocked || blocked->role() != role) blocked.emplace(deadlocks_, seat, role);
  }
  const std::optional<std::string> waits = blocked->look();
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

void LiveHost::poison(const Lease& object, std::string_view cause,
                      std::optional<Word> argument) noexcept {
  if (!origin_.is_inherited() && !failed_) directory_.poison(claim_of(object), cause, argument);
}

void LiveHost::check_not_poisoned() {
  for (const Call* call = Call::current(); call != nullptr; call = call->outer()) {
    if (&call->object().node() != &node_) continue;
    const std::string cause =
        directory_.poison_of(claim_of(call->object().lease()), call->arguments());
    if (!cause.empty()) misuse(call->where(), cause);
  }
}

/// It counts the thread's failures on one object.
void LiveHost::note_failed_try() {
  constexpr int kLoop = 1000;
  thread_local const Object* object = nullptr;
  thread_local int failures = 0;
  const Object* tried = &Call::current()->object();
  failures = std::exchange(object, tried) == tried ? (failures + 1) % kLoop : 1;
  if (failures == 0) check_not_poisoned();
}

void LiveHost::remove(const detail::Holdings& holdings) noexcept {
  if (origin_.is_inherited()) return;
  deadlocks_.remove(holdings);
  if (std::uncaught_exceptions() > 0) return;  // the waiters had better hear of that exception
  for (int thread = 0; thread < identity_.max_threads; ++thread) {
    holdings.abandon(thread, "its node destroyed that lock");
  }
}

}  // namespace farside::core
