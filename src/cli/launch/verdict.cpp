#include "cli/launch/verdict.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include "cli/launch/signals.hpp"

namespace farside::cli {

void Verdict::reported(const job::Status& status) {
  if (status.rank < 0 || status.rank >= std::ssize(nodes_)) return;
  History& node = nodes_[status.rank];
  const std::string failure = fmt::format("rank {} failed: {}", status.rank, status.cause);
  switch (status.kind) {
    case job::Status::Kind::kJoining:
      jobs_ = std::max(jobs_, ++node.joined);
      blame_absentee();
      break;
    case job::Status::Kind::kFinished:
      ++node.finished;
      break;
    case job::Status::Kind::kFailed:
      node.explained = true;
      blame(failure);
      break;
    case job::Status::Kind::kAbandoned:
      node.explained = true;
      if (!symptom_) symptom_ = failure;
      break;
  }
}

void Verdict::exited(Rank rank, int wait_status) {
  History& node = nodes_[rank];
  if (node.explained) return;
  node.exited = true;
  if (WIFSIGNALED(wait_status)) {
    blame(fmt::format("rank {} was killed by {}", rank, signal_name(WTERMSIG(wait_status))));
  } else if (WEXITSTATUS(wait_status) != 0) {
    blame(fmt::format("rank {} exited with status {}", rank, WEXITSTATUS(wait_status)));
  } else if (node.finished < node.joined) {
    blame(fmt::format("rank {} exited in the middle of the job; let farside::run return", rank));
  }
  blame_absentee();
}

void Verdict::interrupted(int signal) {
  if (!interruption_ && !failure()) interruption_ = "interrupted by " + signal_name(signal);
}

std::optional<std::string> Verdict::failure() const {
  if (!cause_ && !symptom_) return std::nullopt;
  if (interruption_) return interruption_;
  return cause_ ? cause_ : symptom_;
}

void Verdict::blame(std::string cause) {
  if (!cause_ && !closed_) cause_ = std::move(cause);
}

void Verdict::blame_absentee() {
  for (Rank rank = 0; rank < std::ssize(nodes_); ++rank) {
    if (nodes_[rank].exited && nodes_[rank].joined < jobs_) {
      blame(fmt::format("rank {} exited without joining the job; every node must call farside::run",
                        rank));
      return;
    }
  }
}

}  // namespace farside::cli
