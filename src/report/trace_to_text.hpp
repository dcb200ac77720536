#pragma once

// Puts an execution into words, a sentence for each step, and shortens the list if it is long.

#include <string>
#include <vector>

#include "report/selection.hpp"

namespace farside::report {

/// A sentence about one step of a machine with store buffers and NICs.
struct Step {
  /// kNone if it stands for steps that are left out.
  OperationId operation = kNone;
  std::string text;
  /// The same for this step in each turn of a loop.
  std::string loop_key = {};
  StepPriority priority = {};
};

/// The selected operations, in the machine's order.
std::vector<Step> write_steps(const Naming& naming, const Timeline& timeline,
                              const Selection& selection);

/// Summarises loops, and then drops steps until `most` are left, starting with the earliest of the
/// lowest priority.
std::vector<Step> shorten(const std::vector<Step>& steps, std::size_t most);

std::vector<std::string> texts_of(const std::vector<Step>& steps);

}  // namespace farside::report
