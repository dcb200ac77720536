#pragma once

#include <string>
#include <vector>

#include "report/selection.hpp"

namespace farside::report {

/// One step of a machine with store buffers and NICs.
struct Step {
  /// kNone if it stands for steps that are left out.
  model::OperationId operation = model::kNone;
  std::string text;
  /// The same for this step in each turn of a loop.
  std::string loop_key = {};
  Relevance relevance = {};
};

/// The selected operations, in the machine's order.
std::vector<Step> narrate(const Naming& naming, const Timeline& timeline,
                          const Selection& selection);

/// Sums up loops, and then leaves out steps to keep `most`: the least relevant and earliest first.
std::vector<Step> abridge(const std::vector<Step>& steps, std::size_t most);

std::vector<std::string> texts_of(const std::vector<Step>& steps);

}  // namespace farside::report
