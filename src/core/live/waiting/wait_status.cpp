#include "core/live/waiting/wait_status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "farside/object.hpp"

namespace farside::core {
namespace {

std::string list_of(Peers peers) {
  Ranks ranks(peers.begin(), peers.end());
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  return base::format_ranks(ranks);
}

/// " to rank 1"; nothing if the mask does not tell the ranks apart.
std::string destination(fabric::PeerMask peers, Rank size) {
  if (peers == fabric::kAllPeers || size > std::numeric_limits<fabric::PeerMask>::digits) return {};
  Ranks ranks;
  for (Rank rank = 0; rank < size; ++rank) {
    if ((peers & fabric::mask_of(rank)) != 0) ranks.push_back(rank);
  }
  return ranks.empty() ? "" : " to " + base::format_ranks(ranks);
}

std::string at(Where where) {
  return where.line() == 0 ? "" : fmt::format(" at {}:{}", where.file_name(), where.line());
}

std::string method_of(const Call& call) {
  return fmt::format("{}() of \"{}\"", call.method(), call.object().name());
}

/// The user's call, and the innermost one that it has led to.
std::string calls_of(const Call& innermost) {
  const Call* outermost = &innermost;
  while (outermost->outer() != nullptr) outermost = outermost->outer();
  const std::string text = "in " + method_of(*outermost) + at(outermost->where());
  return outermost == &innermost ? text : text + ", inside " + method_of(innermost);
}

std::string purpose_of(const Wait& wait, Rank size) {
  switch (wait.kind) {
    case Wait::Kind::kAwait:
      return wait.ranks.empty() ? "in an await"
                                : "in an await that depends on " + list_of(wait.ranks);
    case Wait::Kind::kWork:
      return "for Work" + destination(wait.peers, size);
    case Wait::Kind::kFence:
      return "in a global fence" + destination(wait.peers, size);
    case Wait::Kind::kFabric:
      return "for the fabric to answer a read or an atomic, or to take a request";
    case Wait::Kind::kBuild:
      return fmt::format("for {} to build \"{}\"",
                         wait.ranks.empty() ? "the participants" : list_of(wait.ranks), wait.name);
    case Wait::Kind::kJoin:
      return fmt::format("for thread {} to end", wait.thread);
    case Wait::Kind::kFinish:
      return wait.ranks.empty()
                 ? "for its daemons to end"
                 : fmt::format("for {} to let go of its memory", list_of(wait.ranks));
  }
  return {};
}

}  // namespace

std::string WaitStatus::describe(Rank size) const {
  const std::scoped_lock lock(mutex_);
  std::string text = daemon_of_.empty() ? "" : fmt::format("daemon of \"{}\", ", daemon_of_);
  if (!published_) return base::printable(text + "running");

  const std::chrono::duration<double> length = Deadline::clock::now() - published_->since;
  if (published_->idle) {
    return base::printable(fmt::format("{}idle for {:.1f} s", text, length.count()));
  }
  Wait wait = published_->wait;
  if (!published_->missing.empty()) wait.ranks = published_->missing;
  const std::string purpose = purpose_of(wait, size);
  text += fmt::format("waiting {:.1f} s ", length.count());
  text += published_->call != nullptr ? calls_of(*published_->call) + ", " + purpose
                                      : purpose + at(wait.where);
  return base::printable(wait.has_deadline ? text + ", with a deadline" : text);
}

bool WaitStatus::is_waiting() const {
  const std::scoped_lock lock(mutex_);
  return published_.has_value();
}

Deadline WaitStatus::due(Deadline::duration report_after) const {
  const std::scoped_lock lock(mutex_);
  if (!published_ || published_->idle || published_->wait.has_deadline) return Deadline::max();
  // A join or a finish is not reported: if what it waits for is stuck, that wait is reported.
  const Wait::Kind kind = published_->wait.kind;
  if (kind == Wait::Kind::kJoin || kind == Wait::Kind::kFinish) return Deadline::max();
  return std::max(published_->since + report_after, published_->postponed_to);
}

void WaitStatus::postpone() {
  const std::scoped_lock lock(mutex_);
  if (!published_) return;
  published_->postponed_to = published_->since + 4 * (Deadline::clock::now() - published_->since);
}

void WaitStatus::set_daemon_of(std::string object) {
  const std::scoped_lock lock(mutex_);
  daemon_of_ = std::move(object);
}

void WaitStatus::on_sleep() {
  const std::scoped_lock lock(mutex_);
  if (published_) return;
  published_ = {{.kind = Wait::Kind::kFabric}, Call::current(), false, Deadline::clock::now()};
}

void WaitStatus::on_wake() {
  const std::scoped_lock lock(mutex_);
  if (published_ && published_->wait.kind == Wait::Kind::kFabric) published_.reset();
}

PublishedWait::PublishedWait(WaitStatus& status, const Wait& wait) : status_(status) {
  const std::scoped_lock lock(status_.mutex_);
  outermost_ = !status_.published_ || status_.published_->wait.kind == Wait::Kind::kFabric;
  if (outermost_) {
    status_.published_ = {wait, Call::current(), status_.idle, Deadline::clock::now()};
  }
}

PublishedWait::~PublishedWait() {
  const std::scoped_lock lock(status_.mutex_);
  if (outermost_) status_.published_.reset();
}

void PublishedWait::set_missing(const Ranks& missing) const {
  const std::scoped_lock lock(status_.mutex_);
  if (outermost_) status_.published_->missing = missing;
}

}  // namespace farside::core
