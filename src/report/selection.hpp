#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "farside/check.hpp"
#include "report/reordering.hpp"

namespace farside::report {

/// Why an operation may be the cause of a failure. Of two, the greater is left out later.
/// The writes that a read sees or misses share its relevance.
struct Relevance {
  bool on_cycle = false;
  bool is_last_read = false;
  bool misses_write = false;
  /// It reads another thread's write, or depends on time or on the NIC's progress.
  bool is_input = false;

  Relevance& operator|=(Relevance other);
  friend std::strong_ordering operator<=>(const Relevance&, const Relevance&) = default;
};

/// The parts of an execution that a report tells.
struct Selection {
  /// The operation that fails. A deadlock has none, and nor has a lack of robustness.
  std::optional<model::OperationId> failure;
  /// By operation: whether the failure can have learnt of it.
  std::vector<bool> past;
  /// By operation: whether it gets steps of its own.
  std::vector<bool> told;
  std::vector<Relevance> relevance;  ///< By operation.
  /// Why no interleaving explains that past; empty if one does.
  model::Cycle cycle;
  std::optional<Reordering> reordering;
  /// Also tell when each write is issued, and what the NIC does for a fence.
  bool is_detailed = false;
};

/// Every operation, in detail.
Selection select_all(const model::Graph& graph);

/// What has a bearing on a violation.
Selection select_causes(const Naming& naming, const Timeline& timeline, Violation::Kind kind);

}  // namespace farside::report
