#pragma once

// Chooses which operations of a failing execution are worth showing.

#include <compare>
#include <optional>
#include <vector>

#include "farside/check.hpp"
#include "report/reordering.hpp"

namespace farside::report {

/// Why an operation may be the cause of a failure, strongest reason first. The steps of lowest
/// priority are dropped first. The writes that a read sees or misses share its priority.
struct StepPriority {
  bool on_cycle = false;
  bool is_last_read = false;
  bool misses_write = false;
  /// It reads another thread's write, or depends on time or on the NIC's progress.
  bool is_input = false;

  StepPriority& operator|=(StepPriority other);
  friend std::strong_ordering operator<=>(const StepPriority&, const StepPriority&) = default;
};

/// The parts of an execution that a report shows.
struct Selection {
  /// The operation that fails. There is none for a deadlock, or for a violation of robustness.
  std::optional<OperationId> failure;
  /// By operation: whether it leads to the failure by program order and reads-from.
  std::vector<bool> past;
  /// By operation: whether it gets steps of its own.
  std::vector<bool> shown;
  std::vector<StepPriority> priority;  ///< By operation.
  /// A cycle that shows that `past` is not sequentially consistent, or empty if it is.
  model::Cycle cycle;
  std::optional<Reordering> reordering;
  /// Also show when each write is issued, and what the NIC does for a fence.
  bool is_detailed = false;
};

/// Every operation, in detail.
Selection select_all(const Graph& graph);

/// The operations that may have caused a violation.
Selection select_causes(const Naming& naming, const Timeline& timeline, Violation::Kind kind);

}  // namespace farside::report
