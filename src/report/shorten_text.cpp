#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "report/trace_to_text.hpp"

namespace farside::report {
namespace {

using Steps = std::vector<Step>;

constexpr std::size_t kLongestLoop = 8;
constexpr std::size_t kFewestTurns = 4;

/// Whether a step may be summarised with the same step of the loop's previous turn.
using Repeats = bool (*)(StepPriority step, StepPriority before);

bool have_equal_priority(StepPriority step, StepPriority before) {
  return !step.on_cycle && !before.on_cycle && step.misses_write == before.misses_write &&
         step.is_input == before.is_input;
}

bool are_no_causes(StepPriority step, StepPriority before) {
  return have_equal_priority(step, before) && !step.misses_write && !step.is_input;
}

/// How many times in a row the first `period` steps occur.
std::size_t turns_of(std::span<const Step> steps, std::size_t period, Repeats repeats) {
  std::size_t length = period;
  while (length < steps.size() && steps[length].loop_key == steps[length - period].loop_key &&
         repeats(steps[length].priority, steps[length - period].priority)) {
    ++length;
  }
  return length / period;
}

/// Keeps the first turn of each loop, and the last.
Steps sum_up_loops(std::span<const Step> rest, Repeats repeats) {
  Steps steps;
  while (!rest.empty()) {
    std::size_t period = 1;
    while (period <= kLongestLoop && turns_of(rest, period, repeats) < kFewestTurns) ++period;
    if (period > kLongestLoop) {
      steps.push_back(rest.front());
      rest = rest.subspan(1);
      continue;
    }
    const std::size_t turns = turns_of(rest, period, repeats);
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

Steps keep_highest_priority(const Steps& steps, std::size_t most) {
  std::set<StepPriority, std::greater<>> levels;
  for (const Step& step : steps) levels.insert(step.priority);
  std::vector<bool> kept(steps.size());
  for (const StepPriority level : levels) {
    for (std::size_t index = steps.size(); index-- > 0;) {
      if (steps[index].priority != level) continue;
      kept[index] = true;
      if (keep_only(steps, kept).size() <= most) continue;
      kept[index] = false;
      break;
    }
  }
  return keep_only(steps, kept);
}

}  // namespace

Steps shorten(const Steps& steps, std::size_t most) {
  Steps fewer = sum_up_loops(steps, are_no_causes);
  if (fewer.size() > most) fewer = sum_up_loops(steps, have_equal_priority);
  if (fewer.size() > most) fewer = keep_highest_priority(fewer, most);
  return fewer;
}

}  // namespace farside::report
