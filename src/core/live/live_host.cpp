// A live node's start, end and waiting.

#include "core/live/live_host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/backoff.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::core {

template <class Make>
auto LiveHost::made_or_failed(Make make) try {
  return make();
} catch (const Error& error) {
  on_failure_(std::current_exception());
  mesh_.say_failed(error.what());
  throw;
}

LiveHost::LiveHost(job::Roster roster, const JobOptions& options, const FabricChoice& choice,
                   OnFailure on_failure)
    : options_(options),
      identity_{roster.rank, static_cast<Rank>(roster.links.size()), options.max_threads,
                choice.name, choice.reason},
      on_failure_(std::move(on_failure)),
      node_(*this),
      mesh_(std::move(roster)),
      fabric_(made_or_failed([&] { return choice.open(*this); })),
      arena_(*fabric_, choice.neighbours,
             made_or_failed([&] { return Locality(options.numa, fabric_->nic()); })),
      windows_(*fabric_, identity_.size),
      directory_(mesh_, arena_, windows_),
      crew_(node_, *fabric_, windows_.windows()),
      watchman_(options_, mesh_, crew_) {
  mesh_.start(*this);
}

LiveHost::~LiveHost() { mesh_.stop(); }

void LiveHost::finish(LateFailures late_failures) {
  check_health({rank()});
  const Ranks known = failed_ranks();
  const Waiting waiting(watchman_.finisher(), {.kind = Wait::Kind::kFinish});
  directory_.stop_building();
  join_daemons();
  check_health({rank()});
  if (const int attached = crew_.seats_taken(); attached > 0) {
    throw UsageError(fmt::format(
        "the job is ending with {} other threads attached; join or detach them first", attached));
  }
  directory_.close([&](const Ranks& users) {
    waiting.still_for(users);
    check_health({rank()});
  });
  for (Rank peer = 0; peer < size(); ++peer) stop_reaching(peer);
  mesh_.say_goodbye();
  leave();
  // The others have been served and have seen this node leave in good order. Only the program
  // itself is still to hear that a user of its memory did not.
  try {
    for (const Rank user : directory_.lost_users()) {
      const bool is_late = !std::ranges::binary_search(known, user);
      if (is_late && late_failures == LateFailures::kPassOver) continue;
      if (standing(user) != Standing::kAcknowledged) mesh_.check(user);
    }
  } catch (const PeerError&) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) on_failure_(failure_ = std::current_exception());
    throw;
  }
}

void LiveHost::abandon() noexcept {
  join_daemons();
  leave();
}

void LiveHost::leave() noexcept {
  watchman_.stop();
  mesh_.stop();
  undertaker_.wait();
  const std::scoped_lock lock(mutex_);
  left_ = true;
}

bool LiveHost::observe(std::string_view name, Word /*value*/) {
  const std::scoped_lock lock(mutex_);
  return observed_.emplace(name).second;
}

bool LiveHost::await(Lane& lane, const Await& await) {
  if (lane.batches > 0) lane.endpoint->send_held();
  return await.done() || keep_awaiting(static_cast<Seat&>(lane), await);
}

bool LiveHost::keep_awaiting(Seat& seat, const Await& await) {
  const bool has_deadline = await.deadline != Deadline::max();
  const bool serves = !seat.endpoint->is_direct();
  std::optional<Blocked> blocked;
  std::optional<Waiting> waiting;
  StallWatch stall;
  for (base::Backoff backoff;;) {
    const bool is_late = has_deadline && Deadline::clock::now() >= await.deadline;
    if (is_late && !failed_ && !any_peer_failed_) return false;
    if (serves && seat.endpoint->serve() && await.done()) return true;
    backoff.pause();
    if (backoff.sleeping() && !waiting) {
      waiting.emplace(
          seat.activity,
          Wait{.where = await.where, .ranks = await.depends_on, .has_deadline = has_deadline});
    }
    if (await.done()) return true;
    if (backoff.spinning() && !is_late) continue;
    if (seat.open_to.load(std::memory_order_relaxed) == nullptr) crew_.attend(seat);
    if (backoff.sleeping() && !has_deadline && !blocked) blocked.emplace(seat);
    try {
      check_not_cancelled(seat);
      check_health(await.depends_on);
      if (blocked) check_not_deserted(stall, await.depends_on);
    } catch (...) {
      if (await.done()) return true;  // a peer's last put may have come just before its end
      throw;
    }
    if (is_late) return false;
  }
}

std::string LiveHost::ask(Rank peer, std::string_view request) {
  return mesh_.ask(peer, kForFabric + std::string(request));
}

std::string LiveHost::on_question(Rank from, std::string_view question) {
  if (question.starts_with(kForFabric)) return fabric_->answer(from, question.substr(1));
  return describe_stall();
}

void LiveHost::on_message(Rank from, std::string_view message) {
  if (message == Watchman::kCall) return watchman_.called_by(from);
  directory_.on_message(from, message);
}

}  // namespace farside::core
