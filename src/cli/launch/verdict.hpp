#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/status.hpp"

namespace farside::cli {

/// Works out whether a job has failed, and what went wrong first.
class Verdict {
 public:
  explicit Verdict(Rank size) : nodes_(static_cast<std::size_t>(size)) {}

  void reported(const job::Status& status);

  /// `wait_status` is from waitpid. The node's reports come before this call.
  void exited(Rank rank, int wait_status);

  /// The user ended the job: if it fails now, this is why.
  void interrupted(int signal);

  /// The launcher is ending the survivors, so how they end explains nothing.
  void close() { closed_ = true; }

  /// The first cause, as one line.
  [[nodiscard]] std::optional<std::string> failure() const;

 private:
  struct History {
    int joined = 0;  ///< A program may run several jobs in turn.
    int finished = 0;
    bool explained = false;  ///< It has reported a failure.
    bool exited = false;
  };

  void blame(std::string cause);
  void blame_absentee();

  std::vector<History> nodes_;
  int jobs_ = 0;  ///< The most that any node has joined.
  bool closed_ = false;
  std::optional<std::string> interruption_;
  std::optional<std::string> cause_;
  std::optional<std::string> symptom_;  ///< From a node that only lost a peer.
};

}  // namespace farside::cli
