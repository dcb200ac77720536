#include "core/live/waiting/deadlock.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/codec.hpp"
#include "base/sleepers.hpp"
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

DeadlockDetector::Blocked::~Blocked() {
  if (!is_listed_) return;
  const std::scoped_lock lock(detector_.mutex_);
  detector_.waiters_.erase(slot_.index);
}

std::optional<std::string> DeadlockDetector::Blocked::poll() {
  const Deadline now = Deadline::clock::now();
  const Deadline attempted_after = std::exchange(last_poll_, now);
  if (!is_listed_) {
    const auto delay = role_ == Role::kUncertain ? 2 * detector_.timeout_ : detector_.timeout_ / 4;
    if (now - start_ < delay || !has_nothing_in_flight()) return std::nullopt;
    std::vector<std::string> held;
    const std::scoped_lock lock(detector_.holders_mutex_, detector_.mutex_);
    for (const detail::LockHolders* holders : detector_.holders_) {
      std::ranges::move(holders->describe(slot_.index), std::back_inserter(held));
    }
    held.resize(std::min(held.size(), kMostLines));
    const std::string holds =
        held.empty() ? "" : fmt::format(", and holds {}", fmt::join(held, " and "));
    detector_.waiters_[slot_.index] = {++detector_.serials_, role_, holds, attempted_after};
    is_listed_ = true;
    return std::nullopt;
  }
  {
    const std::scoped_lock lock(detector_.mutex_);
    const auto found = detector_.waiters_.find(slot_.index);
    is_listed_ = found != detector_.waiters_.end();  // a wait in the predicate may have erased it
    if (!is_listed_) return std::nullopt;
    Waiter& waiter = found->second;
    waiter.attempted_after = attempted_after;
    if (role_ == Role::kPassive) return std::nullopt;
    if (waiter.verdict) return waiter.verdict;
    if (now < detector_.next_probe_) return std::nullopt;
    detector_.next_probe_ = now + detector_.timeout_ * 3 / 4;
  }
  detector_.start_probe();
  return std::nullopt;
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

void DeadlockDetector::start_probe() {
  Probe probe = {.origin = mesh_.rank()};
  {
    const std::scoped_lock lock(mutex_);
    probe.number = ++probes_;
  }
  if (add_this_node(probe)) pass_on(std::move(probe));
}

void DeadlockDetector::on_message(std::string_view message) {
  auto probe = base::decode<Probe>(message);
  if (probe.is_verdict || probe.origin == mesh_.rank()) return conclude(std::move(probe));
  if (add_this_node(probe)) pass_on(std::move(probe));
}

/// Probes go to ever lower ranks, so a redundant one soon meets a lower origin, which drops it.
void DeadlockDetector::pass_on(Probe probe) {
  Rank next = mesh_.rank();
  do {
    next = (next + mesh_.size() - 1) % mesh_.size();
  } while (next != probe.origin && next != mesh_.rank() && !mesh_.cause(next).empty());
  if (next != mesh_.rank()) return mesh_.send(next, kPrefix + base::encode(probe));
  if (next == probe.origin) conclude(std::move(probe));
}

/// Returns false unless all of this node's threads are blocked. A node also drops the probes of
/// higher ranks if it sends its own, so only the lowest origin gets one back.
bool DeadlockDetector::add_this_node(Probe& probe) {
  const std::string building = directory_.in_progress();
  const bool has_finished = reporter_.finisher().is_waiting();
  const Deadline recently = Deadline::clock::now() - pause();
  const Rank rank = mesh_.rank();
  bool is_blocked = true;
  bool must_flush = false;
  threads_.for_each_thread([&](ThreadSlot& slot) {
    if (!is_blocked) return;
    const std::string name = fmt::format("rank {} thread {}", rank, slot.index);
    const std::scoped_lock lock(mutex_);
    const auto found = waiters_.find(slot.index);
    if (found == waiters_.end()) {
      const std::optional<int> joined = base::joined_by(slot.thread_id);
      must_flush = joined && !slot.endpoint->quiet();
      is_blocked = joined && !must_flush;
      return probe.add(static_cast<Word>(joined.value_or(0)), name + ": joining a std::thread");
    }
    const Waiter& waiter = found->second;
    is_blocked = waiter.attempted_after >= recently &&
                 (rank >= probe.origin || waiter.role == Role::kPassive);
    probe.is_certain = probe.is_certain && waiter.role != Role::kUncertain;
    probe.has_builder = probe.has_builder || waiter.role == Role::kBuilds;
    probe.add(waiter.serial,
              fmt::format("{}: {}{}", name, slot.status.describe(mesh_.size()), waiter.holds));
  });
  if (must_flush) threads_.after_drain([] {});
  if (!building.empty()) probe.add(0, fmt::format("rank {} is building {}", rank, building));
  if (has_finished) probe.add(0, fmt::format("rank {} has finished", rank));
  // A thread of the program's that is not attached may yet attach itself, or store.
  return is_blocked && (has_finished || !base::unknown_thread_may_act(job_));
}

void DeadlockDetector::conclude(Probe probe) {
  std::unique_lock lock(mutex_);
  if (!probe.is_verdict) {
    if (probe.number < first_comparable_) return;  // in a large job, several are under way
    first_comparable_ = probes_ + 1;
    next_probe_ = Deadline::clock::now() + pause();

    if (std::exchange(last_waits_, probe.digest) != probe.digest) return;
    if (!probe.is_certain && !probe.has_builder) {
      if (std::exchange(reported_waits_, probe.digest) != probe.digest)
        reporter_.report_everywhere();
      return;
    }
    probe.is_verdict = true;
    mesh_.broadcast(kPrefix + base::encode(probe));
  }
  if (probe.left_out > 0) probe.lines.push_back(fmt::format("and {} more", probe.left_out));
  const std::string verdict = base::printable(fmt::format("{}", fmt::join(probe.lines, "; ")));
  for (auto& [thread, waiter] : waiters_) {
    if (waiter.role == Role::kBuilds || (probe.is_certain && waiter.role == Role::kThrows)) {
      waiter.verdict = verdict;
    }
  }
  lock.unlock();
  threads_.for_each_thread([](ThreadSlot& slot) {
    if (std::uint32_t* futex = slot.futex) base::wake(*futex);
  });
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
