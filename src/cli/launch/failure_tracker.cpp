#include "cli/launch/failure_tracker.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "cli/launch/signals.hpp"

namespace farside::cli {

void FailureTracker::reported(const membership::Status& status) {
  if (status.rank < 0 || status.rank >= std::ssize(nodes_)) return;
  History& node = nodes_[status.rank];
  // The error of a node that was expelled names that node itself.
  const std::string prefix = fmt::format("rank {} failed: ", status.rank);
  const std::string failure =
      status.cause.starts_with(prefix) ? status.cause : prefix + status.cause;
  switch (status.kind) {
    case membership::Status::Kind::kJoining:
      jobs_ = std::max(jobs_, ++node.joined);
      blame_rank_that_never_joined();
      break;
    case membership::Status::Kind::kStarted:
      ++node.started;
      break;
    case membership::Status::Kind::kFinished:
      ++node.finished;
      break;
    case membership::Status::Kind::kFailed:
      node.explained = true;
      blame(status.rank, failure);
      break;
    case membership::Status::Kind::kAbandoned:
      node.explained = true;
      if (!secondary_cause_) secondary_cause_ = failure;
      note_loss(status.rank, failure);
      break;
  }
}

void FailureTracker::exited(Rank rank, int wait_status) {
  History& node = nodes_[rank];
  node.exited = true;
  if (node.explained) return;
  if (WIFSIGNALED(wait_status)) {
    blame(rank, fmt::format("rank {} was killed by {}", rank, signal_name(WTERMSIG(wait_status))));
  } else if (WEXITSTATUS(wait_status) != 0) {
    blame(rank, fmt::format("rank {} exited with status {}", rank, WEXITSTATUS(wait_status)));
  } else if (node.finished < node.joined) {
    blame(rank,
          fmt::format("rank {} exited in the middle of the job; let farside::run return", rank));
  }
  blame_rank_that_never_joined();
}

void FailureTracker::interrupted(int signal) {
  if (!interruption_ && !failure()) interruption_ = "interrupted by " + signal_name(signal);
}

std::optional<std::string> FailureTracker::failure() const {
  if (!cause_ && !secondary_cause_) return std::nullopt;
  if (interruption_) return interruption_;
  return cause_ ? cause_ : secondary_cause_;
}

std::optional<std::string> FailureTracker::summary() const {
  std::optional<std::string> first = failure();
  if (!first || interruption_ || closed_) return first;
  return fmt::format("{}; {} of {} nodes finished", *first, nodes_.size() - losses_.size(),
                     nodes_.size());
}

bool FailureTracker::cannot_start() const {
  const auto has_started = [&](const History& node) { return node.started == jobs_; };
  return std::ranges::none_of(nodes_, has_started) && std::ranges::any_of(nodes_, &History::exited);
}

void FailureTracker::blame(Rank rank, const std::string& cause) {
  if (!cause_ && !closed_) cause_ = cause;
  note_loss(rank, cause);
}

void FailureTracker::note_loss(Rank rank, const std::string& cause) {
  if (!std::exchange(nodes_[rank].lost, true) && !closed_ && !interruption_)
    losses_.push_back(cause);
}

void FailureTracker::blame_rank_that_never_joined() {
  for (Rank rank = 0; rank < std::ssize(nodes_); ++rank) {
    if (nodes_[rank].exited && !nodes_[rank].lost && nodes_[rank].joined < jobs_) {
      blame(rank,
            fmt::format("rank {} exited without joining the job; every node must call farside::run",
                        rank));
      return;
    }
  }
}

}  // namespace farside::cli
