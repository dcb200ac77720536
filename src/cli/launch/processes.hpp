#pragma once

// Finding a program, starting its processes, and making sure that none is left behind.

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/system.hpp"
#include "cli/launch/launch.hpp"

namespace farside::cli {

/// The executable file that a shell would pick for `name`. Throws UsageError.
std::string find_program(const std::string& name);

/// Throws what a failure of `execv(path)` means: UsageError if the file is to blame.
[[noreturn]] void throw_exec_error(const std::string& path, int error);

/// Where one node writes.
struct Streams {
  base::Descriptor output;
  base::Descriptor error;
};

/// Everything that this process starts, directly or not.
class Descendants {
 public:
  /// Makes this process the parent of every orphan among them.
  Descendants();
  Descendants(const Descendants&) = delete;
  Descendants& operator=(const Descendants&) = delete;

  /// Kills and reaps them all.
  ~Descendants();

 private:
  std::set<pid_t> spared_;  ///< Inherited children, such as a shell's `> >(tee log)`.
};

/// The nodes of a job and all that they start. Only for a process with no other children.
class Processes {
 public:
  struct Exit {
    Rank rank = 0;
    int wait_status = 0;
  };

  Processes();
  Processes(const Processes&) = delete;
  Processes& operator=(const Processes&) = delete;

  /// Kills and reaps every descendant.
  ~Processes();

  /// Returns once the program is loaded. The node inherits `status`. Only rank 0 has stdin.
  void start(const LaunchPlan& plan, Rank rank, const Streams& streams,
             const base::Descriptor& status);

  /// Signals the process group of each node that still runs.
  void signal(int signal) const;

  /// A node that has ended, if there is one.
  std::optional<Exit> reap();

  [[nodiscard]] bool empty() const { return ranks_.empty(); }

 private:
  Descendants descendants_;
  std::string job_name_;
  std::map<pid_t, Rank> ranks_;
};

}  // namespace farside::cli
