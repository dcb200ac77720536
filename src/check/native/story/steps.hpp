#pragma once

#include <string>
#include <vector>

#include "check/native/story/plot.hpp"

namespace farside::checker {

/// No story has more steps, counting its failure and those that stand for steps left out.
inline constexpr std::size_t kMaxSteps = 40;

struct StoryStep {
  /// Its operation; kNone if it stands for steps that are left out.
  model::OperationId operation = model::kNone;
  std::string text;
  /// The same for a step in each turn of a loop.
  std::uint64_t key = 0;
  bool crucial = false;
};

/// What leads up to the failure, in the machine's order.
std::vector<StoryStep> narrate(const Transcript& transcript, const Plot& plot);

/// Sums up loops, and then leaves out steps, the early and less crucial first, to keep `most`.
std::vector<StoryStep> abridge(std::vector<StoryStep> steps, std::size_t most);

}  // namespace farside::checker
