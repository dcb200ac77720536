#include <fmt/core.h>

#include "check/native/story/steps.hpp"

namespace farside::checker {
namespace {

using Steps = std::vector<StoryStep>;

constexpr std::size_t kLongestLoop = 8;
constexpr std::size_t kFewestTurns = 4;

/// How many times the first `period` steps come round. A crucial step ends a loop.
std::size_t turns_of(std::span<const StoryStep> steps, std::size_t period) {
  std::size_t length = period;
  while (length < steps.size() && !steps[length].crucial &&
         steps[length].key == steps[length - period].key) {
    ++length;
  }
  return length / period;
}

/// Keeps the first turn of each loop, and the last.
Steps sum_up_loops(std::span<const StoryStep> rest) {
  Steps steps;
  while (!rest.empty()) {
    std::size_t period = 1;
    while (period <= kLongestLoop && turns_of(rest, period) < kFewestTurns) ++period;
    if (period > kLongestLoop) {
      steps.push_back(rest.front());
      rest = rest.subspan(1);
      continue;
    }
    const std::size_t turns = turns_of(rest, period);
    std::ranges::copy(rest.first(period), std::back_inserter(steps));
    steps.push_back({.text = fmt::format("... and likewise {} more times", turns - 2)});
    rest = rest.subspan((turns - 1) * period);
  }
  return steps;
}

/// One step stands for each stretch that is not kept.
Steps keep_only(const Steps& steps, const std::vector<bool>& kept) {
  Steps fewer;
  std::size_t gap = 0;
  for (std::size_t index = 0; index <= steps.size(); ++index) {
    if (index < steps.size() && !kept[index]) {
      ++gap;
      continue;
    }
    if (gap == 1) fewer.push_back(steps[index - 1]);
    if (gap > 1) fewer.push_back({.text = fmt::format("... {} steps are left out", gap)});
    if (index < steps.size()) fewer.push_back(steps[index]);
    gap = 0;
  }
  return fewer;
}

}  // namespace

Steps abridge(Steps steps, std::size_t most) {
  steps = sum_up_loops(steps);
  if (steps.size() <= most) return steps;
  std::vector<bool> kept(steps.size());
  for (const bool crucial : {true, false}) {
    for (std::size_t index = steps.size(); index-- > 0;) {
      if (steps[index].crucial != crucial) continue;
      kept[index] = true;
      if (keep_only(steps, kept).size() <= most) continue;
      kept[index] = false;
      break;
    }
  }
  return keep_only(steps, kept);
}

}  // namespace farside::checker
