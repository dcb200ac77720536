#pragma once

#include "base/budget.hpp"
#include "check/execution.hpp"
#include "explore/search.hpp"

namespace farside::checker {

/// Follows a search, and may end it by throwing.
class Watcher {
 public:
  virtual ~Watcher() = default;

  /// Many times a second.
  virtual void look(const explore::Search& search) = 0;
  /// Around the judging of a complete execution.
  virtual void before_counting() {}
  virtual void after_counting(explore::Search& /*search*/) {}
};

/// One check, and the ways to run it. Each adds to a report, and may throw LimitReached or Restart.
class Task {
 public:
  /// Borrows all three.
  Task(const Subject& subject, const CheckOptions& options, const Extras& extras);

  /// Runs the ways that the options ask for, again after each Restart.
  CheckReport run();

  [[nodiscard]] const Facts& facts() const { return facts_; }
  /// What the last execution has printed.
  [[nodiscard]] std::string output() const { return execution_ ? execution_->output() : ""; }

 private:
  class Worker;

  CheckReport run_to_end();
  void search(CheckReport& report, Watcher& watcher);
  void search_alone(CheckReport& report);
  void search_with_workers(CheckReport& report);
  void sample(CheckReport& report);
  void replay(CheckReport& report);

  Execution& execution();
  void try_samples();
  void look();

  const Subject& subject_;
  const CheckOptions& options_;
  const Extras& extras_;
  base::Budget budget_;
  Facts facts_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool has_sampled_ = options_.samples > 0 || !options_.replay.empty();
  std::optional<Violation> sampled_;
  std::function<void()> on_look_;
  std::unique_ptr<Catalog> catalog_;
  std::unique_ptr<Execution> execution_;
};

CheckProgress progress_of(std::uint64_t executions, double remaining);

}  // namespace farside::checker
