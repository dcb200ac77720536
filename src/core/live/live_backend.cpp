// How a node of a real job starts and ends, and where its control messages go.

#include "core/live/live_backend.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/threads.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::core {

template <class Make>
auto LiveBackend::announce_if_throws(Make make) try {
  return make();
} catch (const Error& error) {
  on_failure_(std::current_exception());
  mesh_.say_failed(error.what());
  throw;
}

LiveBackend::LiveBackend(membership::JoinResult joined, const JobOptions& options,
                         const FabricChoice& choice, OnFailure on_failure, OnKill on_kill)
    : options_(options),
      identity_{joined.rank, joined.size, options.max_threads, choice.name},
      on_failure_(std::move(on_failure)),
      on_kill_(std::move(on_kill)),
      node_(*this),
      mesh_(std::move(joined)),
      fabric_(announce_if_throws([&] {
        const base::LibraryThreads driver_threads;
        return choice.open(*this);
      })),
      arena_(*fabric_, choice.neighbours,
             announce_if_throws([&] { return base::NumaPolicy(options.numa, fabric_->nic()); })),
      shared_sleepers_(announce_if_throws([&]() -> std::optional<Block> {
        if (!fabric_->is_direct()) return std::nullopt;
        return arena_.allocate(sizeof(base::NodeSleepers), alignof(base::NodeSleepers), {rank()});
      })),
      sleepers_(shared_sleepers_ ? *new(shared_sleepers_->place.address) base::NodeSleepers
                                 : private_sleepers_),
      windows_(*fabric_, identity_.size, sleepers_),
      notices_(!fabric_->wake_on_writes(sleepers_), mesh_, threads_, windows_, sleepers_),
      directory_(mesh_, arena_, windows_, sleepers_,
                 shared_sleepers_ ? arena_.locator_of(*shared_sleepers_) : BlockLocator()),
      threads_(node_, *fabric_, windows_.windows()),
      reporter_(options_, mesh_, threads_),
      deadlocks_(
          mesh_, threads_, directory_, reporter_, options_.stall_timeout,
          size() == 1 ? fmt::format("{}", fmt::ptr(this)) : options_.name + options_.rendezvous) {
  mesh_.start(*this);
}

LiveBackend::~LiveBackend() { mesh_.stop(); }

void LiveBackend::finish(LateFailures late_failures) {
  check_health({rank()});
  const base::KnownThread finisher(deadlocks_.job());
  const Ranks known = failed_ranks();
  const PublishedWait waiting(reporter_.finisher(), {.kind = Wait::Kind::kFinish});
  directory_.stop_building();
  deadlocks_.release_probes();
  join_daemons();
  check_health({rank()});
  if (const int attached = threads_.slots_taken(); attached > 0) {
    throw UsageError(fmt::format(
        "the job is ending with {} other threads attached; join or detach them first", attached));
  }
  directory_.close([&, start = Deadline::clock::now()](const Ranks& users) {
    waiting.set_missing(users);
    check_health({rank()});
    // The time limit only keeps a long list of users up to date for wait reports.
    return std::max<Deadline::duration>(std::chrono::seconds(1), Deadline::clock::now() - start);
  });
  for (Rank peer = 0; peer < size(); ++peer) close_access_to(peer);
  mesh_.say_goodbye();
  leave();
  // The other nodes have seen this one leave in good order. What remains is to tell this node's
  // program if a user of its memory has failed.
  try {
    for (const Rank user : directory_.lost_users()) {
      const bool is_late = !std::ranges::binary_search(known, user);
      if (is_late && late_failures == LateFailures::kPassOver) continue;
      if (state_of(user) != PeerState::kAcknowledged) mesh_.check(user);
    }
  } catch (const PeerError&) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) on_failure_(failure_ = std::current_exception());
    throw;
  }
}

void LiveBackend::abandon() noexcept {
  join_daemons();
  leave();
}

void LiveBackend::leave() noexcept {
  reporter_.stop();
  mesh_.stop();
  revoker_.wait();
  const std::scoped_lock lock(mutex_);
  left_ = true;
}

bool LiveBackend::observe(std::string_view name, Word /*value*/) {
  const std::scoped_lock lock(mutex_);
  return observed_.emplace(name).second;
}

std::string LiveBackend::ask(Rank peer, std::string_view request) {
  return mesh_.ask(peer, request);
}

std::string LiveBackend::on_question(Rank from, std::string_view question) {
  notices_.add_writer(from);
  return fabric_->answer(from, question);
}

void LiveBackend::on_message(Rank from, std::string_view message) {
  if (message.starts_with(Directory::kPrefix)) {
    directory_.on_message(from, message.substr(1));
    return threads_.wake_all();  // an object may be poisoned, or a rank shut out
  }
  if (message.starts_with(WriteNotices::kPrefix))
    return notices_.on_message(from, message.substr(1));
  if (message.starts_with(DeadlockDetector::kPrefix))
    return deadlocks_.on_message(message.substr(1));
  reporter_.on_request(from);
}

}  // namespace farside::core
