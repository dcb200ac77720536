#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <thread>

#include "base/signals.hpp"
#include "core/live/thread_table.hpp"
#include "farside/job.hpp"
#include "membership/mesh.hpp"

namespace farside::core {

/// Prints what a node's threads wait for: when a wait here or on another node has lasted too long,
/// and on a signal. It has a thread of its own, so a full pipe holds up nobody else. Thread-safe.
class WaitReporter {
 public:
  /// The message by which one node makes another report.
  static constexpr std::string_view kRequest = "report waits";

  WaitReporter(const JobOptions& options, membership::Mesh& mesh, ThreadTable& threads);
  WaitReporter(const WaitReporter&) = delete;
  WaitReporter& operator=(const WaitReporter&) = delete;
  ~WaitReporter() { stop(); }

  /// Ends the reports and restores the signal's action. The thread that ends the node calls it.
  void stop() noexcept;

  /// `peer` has a wait that is taking long, and asks this node to report too.
  void on_request(Rank peer);

  /// Has every node report now, unless reports are off here.
  void report_everywhere();

  /// A line for each thread.
  [[nodiscard]] std::string describe() const;

  /// The status of the thread that is finishing the node, which has no slot by then.
  [[nodiscard]] WaitStatus& finisher() { return finisher_; }

 private:
  static constexpr Rank kNobody = -1;

  void run();
  [[nodiscard]] Deadline next_due() const;
  void report_stall(Rank stalled);
  void print(std::string_view occasion) const;

  membership::Mesh& mesh_;
  ThreadTable& threads_;
  Deadline::duration report_after_;  ///< Zero if no wait is too long.
  std::optional<base::SignalWatch> signal_;
  WaitStatus finisher_;
  Deadline quiet_until_ = Deadline::min();
  std::atomic<Rank> requester_ = kNobody;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace farside::core
