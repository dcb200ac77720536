#pragma once

#include <sys/types.h>

#include <vector>

#include "cli/check/request.hpp"
#include "cli/launch/pipe.hpp"
#include "cli/launch/processes.hpp"
#include "runtime/checked_run.hpp"

namespace farside::cli {

/// The processes of the command line under check: one for each rank, as `farside run` would start,
/// or just one for a debugger. They and all their descendants are killed with this object.
class RankProcesses {
 public:
  struct Rank {
    pid_t process = 0;
    base::Descriptor socket;
    std::optional<runtime::Ready> ready;  ///< Set while a program waits for a reply.
    std::optional<int> wait_status;
  };

  /// Returns once they are loaded. Throws UsageError if they cannot be.
  explicit RankProcesses(const CheckRequest& request);

  /// Collects messages, output and exits. Waits a moment if there are none, unless `wake` has
  /// input. Throws UsageError for a program of another version.
  void poll(const base::Descriptor& wake);

  [[nodiscard]] std::span<const Rank> ranks() const { return ranks_; }
  /// Sends a reply to every program that waits for one.
  void reply(runtime::Reply reply);
  /// The last few hundred bytes that the processes have written to standard error.
  [[nodiscard]] std::string_view error_tail() const { return tail_; }

 private:
  void start(const CheckRequest& request, int rank);

  bool shows_output_;
  Pipe output_ = make_pipe();
  std::string tail_;
  Descendants descendants_;
  std::vector<Rank> ranks_;
};

}  // namespace farside::cli
