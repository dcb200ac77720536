#pragma once

#include <optional>
#include <string>
#include <vector>

#include "membership/status.hpp"

namespace farside::cli {

/// Works out whether a job has failed, and what went wrong first.
class FailureTracker {
 public:
  explicit FailureTracker(Rank size) : nodes_(static_cast<std::size_t>(size)) {}

  void reported(const membership::Status& status);

  /// `wait_status` is from waitpid. The node's reports come before this call.
  void exited(Rank rank, int wait_status);

  /// The user has interrupted the job, so `signal` is given as the cause of any later failure.
  void interrupted(int signal);

  /// The launcher is ending the survivors, so how they end explains nothing.
  void close() { closed_ = true; }

  /// The first cause, as one line.
  [[nodiscard]] std::optional<std::string> failure() const;

  /// What has become of each node that did not succeed, in the order in which it became known.
  [[nodiscard]] const std::vector<std::string>& losses() const { return losses_; }

  /// The first cause, and how many nodes succeeded all the same.
  [[nodiscard]] std::optional<std::string> summary() const;

  /// True if a node has exited before the latest job started, so that the others wait in vain.
  [[nodiscard]] bool cannot_start() const;

 private:
  struct History {
    int joined = 0;  ///< A program may run several jobs in turn.
    int started = 0;
    int finished = 0;
    bool explained = false;  ///< It has reported a failure.
    bool exited = false;
    bool lost = false;
  };

  void blame(Rank rank, const std::string& cause);
  void note_loss(Rank rank, const std::string& cause);
  void blame_rank_that_never_joined();

  std::vector<History> nodes_;
  int jobs_ = 0;  ///< The most jobs that any node has joined.
  bool closed_ = false;
  std::optional<std::string> interruption_;
  std::optional<std::string> cause_;
  std::optional<std::string> secondary_cause_;  ///< From a node that only lost a peer.
  std::vector<std::string> losses_;
};

}  // namespace farside::cli
