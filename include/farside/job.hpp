#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "farside/node.hpp"
#include "farside/types.hpp"

namespace farside {

/// What is left unset comes from the environment, which `farside run` fills in, or from a PMIx
/// launcher such as `mpirun`. With none of them, the process is a job of one node.
struct JobOptions {
  /// One of `fabric_names()`. Else FARSIDE_FABRIC, else the fastest that joins all the nodes.
  std::string fabric = {};

  /// Processes or threads of one user on one machine that give the same name form a job: up to 48
  /// letters, digits, '-' and '_'. Else FARSIDE_JOB.
  std::string name = {};
  std::optional<Rank> rank = {};  ///< Else FARSIDE_RANK.
  std::optional<Rank> size = {};  ///< Else FARSIDE_SIZE.

  /// How many threads a node may have at once. A spawned one counts until it is joined. It must be
  /// the same on every node.
  int max_threads = 64;

  /// How long to wait for the other nodes to start.
  std::chrono::milliseconds join_timeout = std::chrono::minutes(1);
  /// How long to wait for busy participants to build an object.
  std::chrono::milliseconds build_timeout = std::chrono::minutes(5);
  /// How long every thread of the job may be blocked before they get an error.
  std::chrono::milliseconds stall_timeout = std::chrono::seconds(2);

  /// "host:port", where rank 0 listens and the others find it. Else FARSIDE_RENDEZVOUS.
  std::string rendezvous = {};
  /// Admits a node to the job, and must be the same on all. It is needed if the rendezvous is not
  /// on loopback or the users differ, and is never sent. Else FARSIDE_SECRET, else the content of
  /// the file that FARSIDE_SECRET_FILE names.
  std::string secret = {};

  /// How soon a node that is cut off counts as failed. A node that cannot reach a majority fails
  /// itself within twice that time. Else FARSIDE_FAILURE_TIMEOUT_MS, else 30 s.
  std::optional<std::chrono::milliseconds> failure_timeout = {};

  /// A node prints `Node::describe_waits` when a wait has lasted this long; never if 0. Else
  /// FARSIDE_REPORT_AFTER_MS, else a minute.
  std::optional<std::chrono::milliseconds> report_after = {};
  /// A signal that also prints the waits; 0 for none. Else FARSIDE_REPORT_SIGNAL, else none.
  std::optional<int> report_signal = {};

  /// Which NUMA node network memory goes on: "nic" for the NIC's, "user" for the allocating
  /// thread's, or "any". Else FARSIDE_NUMA, else "nic" if the fabric has one, else "user".
  std::string numa = {};
};

/// Membership of a job, for a program that owns `main` and its threads. `run` wraps it. A child
/// that `fork` makes is no member, but may start a job with a name, rank and size of its own.
class Job {
 public:
  /// Returns when every node has joined. Attaches the calling thread, which must also end the job.
  explicit Job(const JobOptions& options = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Finishes, without throwing; or fails the node if an exception is unwinding the stack.
  ~Job();

  [[nodiscard]] Node& node();

  /// Ends this node's part in the job. After a global fence, it serves its memory and runs its
  /// daemons until their users have released them. Other threads must have detached. Throws if this
  /// node has failed, or a node that it was waiting for has.
  void finish();

  /// Leaves at once, and tells the other nodes and the launcher why. Any thread may call it; this
  /// node's awaits then throw.
  void fail(std::string_view cause) noexcept;

 private:
  class State;

  std::unique_ptr<State> state_;
};

/// Runs `body` once on each node of the job, and returns the exit status for `main`: 0, or 1 after
/// reporting what escaped, with the rank, on standard error.
int run(std::function<void(Node&)> body, const JobOptions& options);
int run(std::function<void(Node&)> body);

/// The fabrics that this build has.
std::vector<std::string_view> fabric_names();

/// The library's version: "major.minor.patch".
std::string_view version();

}  // namespace farside
