#include "core/live/waiting/deadlock.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "farside/error.hpp"

namespace farside::core {
namespace {

/// A report names this many threads and finished nodes, and counts the rest.
constexpr std::size_t kMostLines = 16;

using Role = DeadlockDetector::Blocked::Role;

}  // namespace

/// The message that goes round the ranks, collecting a line for each blocked thread.
struct DeadlockDetector::Probe {
  Rank origin = 0;
  Word number = 0;
  bool is_verdict = false;
  bool is_certain = true;
  bool has_builder = false;
  Word digest = 0;  ///< Differs if any thread has been running in between.
  std::vector<std::string> lines = {};
  std::size_t left_out = 0;

  MSGPACK_DEFINE(origin, number, is_verdict, is_certain, has_builder, digest, lines, left_out)

  void add(Word serial, std::string line) {
    digest = digest * 0x9e3779b97f4a7c15 + serial;
    if (lines.size() < kMostLines) {
      lines.push_back(std::move(line));
    } else {
      ++left_out;
    }
  }
};

DeadlockDetector::DeadlockDetector(membership::Mesh& mesh, ThreadTable& threads,
                                   const Directory& directory, WaitReporter& reporter,
                                   Deadline::duration timeout, std::string job)
    : mesh_(mesh),
      threads_(threads),
      directory_(directory),
      reporter_(reporter),
      timeout_(timeout),
      job_(std::move(job)) {}

DeadlockDetector::~DeadlockDetector() = default;

DeadlockDetector::Blocked::~Blocked() {
  if (!is_listed_) return;
  std::unique_lock lock(detector_.mutex_);
  detector_.waiters_.erase(slot_.index);
  if (detector_.inspector_ != slot_.index) return;
  lock.unlock();
  detector_.await_removal(Obstacle::kRunningThread);  // which this thread now is
}

Deadline DeadlockDetector::Blocked::listed_from() const {
  return start_ + (role_ == Role::kUncertain ? 2 * detector_.timeout_ : detector_.timeout_ / 4);
}

Deadline DeadlockDetector::Blocked::due() const {
  if (!is_listed_) {
    return last_poll_ < listed_from() ? listed_from() : last_poll_ + detector_.longest_sleep();
  }
  const std::scoped_lock lock(detector_.mutex_);
  const auto found = detector_.waiters_.find(slot_.index);
  if (found == detector_.waiters_.end() || found->second.verdict ||
      found->second.attempted_after < detector_.retry_after_) {
    return last_poll_;
  }
  return std::min(
      role_ == Role::kPassive ? Deadline::max() : detector_.next_probe_,
      detector_.inspector_ == slot_.index ? detector_.next_inspection_ : Deadline::max());
}

std::optional<std::string> DeadlockDetector::Blocked::poll() {
  const Deadline now = Deadline::clock::now();
  const Deadline attempted_after = std::exchange(last_poll_, now);
  if (!is_listed_) {
    if (now >= listed_from() && has_nothing_in_flight()) list(attempted_after);
    return std::nullopt;
  }
  std::unique_lock lock(detector_.mutex_);
  const auto found = detector_.waiters_.find(slot_.index);
  is_listed_ = found != detector_.waiters_.end();  // a wait in the predicate may have erased it
  if (!is_listed_) return std::nullopt;
  Waiter& waiter = found->second;
  if (waiter.verdict) return waiter.verdict;
  const bool owed = std::exchange(waiter.attempted_after, attempted_after) < detector_.retry_after_;
  if (role_ != Role::kPassive && now >= detector_.next_probe_) {
    // The probe will come back unless it is lost, so the next is only a precaution.
    detector_.next_probe_ = now + detector_.probe_interval_;
    if (detector_.probe_interval_ < std::chrono::hours(1)) detector_.probe_interval_ *= 4;
    Probe probe = {.origin = detector_.mesh_.rank(), .number = ++detector_.probes_};
    lock.unlock();
    detector_.hold(std::move(probe));
  } else if ((owed && attempted_after >= detector_.retry_after_) ||
             (detector_.inspector_ == slot_.index && now >= detector_.next_inspection_)) {
    lock.unlock();
    detector_.release_probes();
  }
  return std::nullopt;
}

void DeadlockDetector::Blocked::list(Deadline attempted_after) {
  const bool is_daemon = slot_.status.idle;
  {
    std::vector<std::string> held;
    const std::scoped_lock lock(detector_.holders_mutex_, detector_.mutex_);
    for (const detail::LockHolders* holders : detector_.holders_) {
      std::ranges::move(holders->describe(slot_.index), std::back_inserter(held));
    }
    held.resize(std::min(held.size(), kMostLines));
    const std::string holds =
        held.empty() ? "" : fmt::format(", and holds {}", fmt::join(held, " and "));
    detector_.waiters_[slot_.index] = {++detector_.serials_, role_, is_daemon, holds,
                                       attempted_after};
    is_listed_ = true;
  }
  detector_.release_probes();
}

/// A put that the network is holding up may yet end somebody's wait.
bool DeadlockDetector::Blocked::has_nothing_in_flight() try {
  if (slot_.endpoint->quiet()) return true;
  if (!flush_) flush_ = slot_.endpoint->flush_all();
  return slot_.endpoint->drained(*flush_);
} catch (const PeerError&) {
  flush_.reset();
  return false;
}

Deadline::duration DeadlockDetector::longest_sleep() const {
  using std::chrono::milliseconds;
  return std::clamp<Deadline::duration>(timeout_ / 16, milliseconds(1), milliseconds(50));
}

Deadline::duration DeadlockDetector::pause() const {
  return std::max(timeout_ / 2, 5 * longest_sleep());
}

void DeadlockDetector::probe_at(Deadline moment) {
  next_probe_ = moment;
  probe_interval_ = timeout_ * 3 / 4;
}

void DeadlockDetector::on_message(std::string_view message) {
  auto probe = base::decode<Probe>(message);
  if (probe.is_verdict || probe.origin == mesh_.rank()) return conclude(std::move(probe));
  hold(std::move(probe));
}

void DeadlockDetector::on_departure() {
  {
    const std::scoped_lock lock(mutex_);
    probe_at(std::min(next_probe_, Deadline::clock::now() + pause()));
  }
  threads_.wake_all();
}

void DeadlockDetector::hold(Probe probe) {
  {
    const std::scoped_lock holding(holding_);
    std::erase_if(held_, [&](const Probe& older) { return older.origin == probe.origin; });
    held_.push_back(std::move(probe));
  }
  release_probes();
}

void DeadlockDetector::release_probes() {
  const std::scoped_lock holding(holding_);
  Obstacle worst = Obstacle::kNone;
  std::erase_if(held_, [&](Probe probe) {
    if (worst > Obstacle::kOwnProbe) return false;  // that stops every probe
    const Obstacle obstacle = add_this_node(probe);
    worst = std::max(worst, obstacle);
    if (obstacle == Obstacle::kNone) pass_on(std::move(probe));
    return obstacle == Obstacle::kNone;
  });
  await_removal(worst);
}

/// Nothing tells the library that a thread has begun to join a std::thread, or that an unknown one
/// has ended. So one waiter polls, if either could complete a deadlock. Nobody can join a daemon.
void DeadlockDetector::await_removal(Obstacle obstacle) {
  const Deadline now = Deadline::clock::now();
  std::unique_lock lock(mutex_);
  const auto inspector = std::ranges::find_if(waiters_, [&](const auto& waiter) {
    return obstacle == Obstacle::kUnknownThread ||
           (obstacle == Obstacle::kRunningThread && !waiter.second.is_daemon);
  });
  const std::optional<int> former = std::exchange(inspector_, std::nullopt);
  if (inspector != waiters_.end()) {
    inspector_ = inspector->first;
    next_inspection_ = now + timeout_ * 3 / 4;
  }
  const bool has_news = (inspector_ && inspector_ != former) || obstacle == Obstacle::kOldAttempt;
  if (obstacle == Obstacle::kOldAttempt) retry_after_ = std::max(retry_after_, now - pause() / 2);
  lock.unlock();
  if (has_news) threads_.wake_all();
}

/// Probes go to ever lower ranks, so a redundant one soon meets a lower origin, which holds it.
void DeadlockDetector::pass_on(Probe probe) {
  Rank next = mesh_.rank();
  do {
    next = (next + mesh_.size() - 1) % mesh_.size();
  } while (next != probe.origin && next != mesh_.rank() && !mesh_.cause(next).empty());
  if (next != mesh_.rank()) return mesh_.send(next, kPrefix + base::encode(probe));
  if (next == probe.origin) conclude(std::move(probe));
}

/// A node also holds the probes of higher ranks while it sends its own, so only the lowest origin
/// gets one back.
DeadlockDetector::Obstacle DeadlockDetector::add_this_node(Probe& probe) {
  const std::string building = directory_.in_progress();
  const bool has_finished = reporter_.finisher().is_waiting();
  const Deadline recently = Deadline::clock::now() - pause();
  const Rank rank = mesh_.rank();
  bool is_running = false;
  bool sends_own = false;
  bool has_old_attempt = false;
  bool must_flush = false;
  threads_.for_each_thread([&](ThreadSlot& slot) {
    if (is_running) return;
    const std::string name = fmt::format("rank {} thread {}", rank, slot.index);
    const std::scoped_lock lock(mutex_);
    const auto found = waiters_.find(slot.index);
    if (found == waiters_.end()) {
      const std::optional<int> joined = base::joined_by(slot.thread_id);
      must_flush = joined && !slot.endpoint->quiet();
      is_running = !joined || must_flush;
      return probe.add(static_cast<Word>(joined.value_or(0)), name + ": joining a std::thread");
    }
    const Waiter& waiter = found->second;
    has_old_attempt = has_old_attempt || waiter.attempted_after < recently;
    sends_own = sends_own || waiter.role != Role::kPassive;
    probe.is_certain = probe.is_certain && waiter.role != Role::kUncertain;
    probe.has_builder = probe.has_builder || waiter.role == Role::kBuilds;
    probe.add(waiter.serial,
              fmt::format("{}: {}{}", name, slot.status.describe(mesh_.size()), waiter.holds));
  });
  if (must_flush) threads_.after_drain([] {});
  if (!building.empty()) probe.add(0, fmt::format("rank {} is building {}", rank, building));
  if (has_finished) probe.add(0, fmt::format("rank {} has finished", rank));
  if (is_running) return Obstacle::kRunningThread;
  if (sends_own && rank < probe.origin) return Obstacle::kOwnProbe;
  if (!has_finished && base::unknown_thread_may_act(job_)) return Obstacle::kUnknownThread;
  return has_old_attempt ? Obstacle::kOldAttempt : Obstacle::kNone;
}

void DeadlockDetector::conclude(Probe probe) {
  {
    const std::scoped_lock lock(mutex_);
    if (probe.is_verdict || proves_deadlock(probe)) pass_verdict(std::move(probe));
  }
  threads_.wake_all();  // to throw, or to time the next probe
}

/// Compares a probe that has come back with the last one, and tells the job of the outcome.
bool DeadlockDetector::proves_deadlock(Probe& probe) {
  if (probe.number < first_comparable_) return false;  // in a large job, several are under way
  first_comparable_ = probes_ + 1;
  probe_at(Deadline::clock::now() + pause());

  if (std::exchange(last_waits_, probe.digest) != probe.digest) return false;
  if (!probe.is_certain && !probe.has_builder) {
    if (std::exchange(reported_waits_, probe.digest) != probe.digest) reporter_.report_everywhere();
    return false;
  }
  probe.is_verdict = true;
  mesh_.broadcast(kPrefix + base::encode(probe));
  return true;
}

void DeadlockDetector::pass_verdict(Probe probe) {
  if (probe.left_out > 0) probe.lines.push_back(fmt::format("and {} more", probe.left_out));
  const std::string verdict = base::printable(fmt::format("{}", fmt::join(probe.lines, "; ")));
  for (auto& [thread, waiter] : waiters_) {
    if (waiter.role == Role::kBuilds || (probe.is_certain && waiter.role == Role::kThrows)) {
      waiter.verdict = verdict;
    }
  }
}

void DeadlockDetector::add(const detail::LockHolders& holders) {
  const std::scoped_lock lock(holders_mutex_);
  holders_.insert(&holders);
}

void DeadlockDetector::remove(const detail::LockHolders& holders) {
  const std::scoped_lock lock(holders_mutex_);
  holders_.erase(&holders);
}

void DeadlockDetector::abandon_locks(int thread) {
  const std::scoped_lock lock(holders_mutex_);
  for (const detail::LockHolders* holders : holders_) holders->abandon(thread, "it ended");
}

}  // namespace farside::core
