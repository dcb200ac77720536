#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <thread>

#include "core/live/crew.hpp"
#include "core/live/reports/bell.hpp"
#include "farside/job.hpp"
#include "membership/mesh.hpp"

namespace farside::core {

/// Prints what a node's threads wait for: when a wait here or on another node has lasted too long,
/// and on a signal. It has a thread of its own, so a full pipe holds up nobody else. Thread-safe.
class Watchman {
 public:
  /// The message by which one node makes another report.
  static constexpr std::string_view kCall = "report waits";

  Watchman(const JobOptions& options, membership::Mesh& mesh, Crew& crew);
  Watchman(const Watchman&) = delete;
  Watchman& operator=(const Watchman&) = delete;
  ~Watchman() { stop(); }

  /// Ends the reports, and gives the signal back. For the thread that ends the node.
  void stop() noexcept;

  void called_by(Rank peer);

  /// Has every node report now, unless reports are off here.
  void report_everywhere();

  /// A line for each thread.
  [[nodiscard]] std::string describe() const;

  /// Of the thread that is finishing the node, which has no seat by then.
  [[nodiscard]] Activity& finisher() { return finisher_; }

 private:
  static constexpr Rank kNobody = -1;

  void keep_watch();
  [[nodiscard]] Deadline next_due() const;
  void report_stall(Rank stalled);
  void print(std::string_view occasion) const;

  membership::Mesh& mesh_;
  Crew& crew_;
  Deadline::duration patience_;  ///< Zero if no wait is too long.
  std::optional<SignalWatch> signal_;
  Activity finisher_;
  Deadline quiet_until_ = Deadline::min();
  std::atomic<Rank> caller_ = kNobody;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace farside::core
