#include <fmt/core.h>

#include <algorithm>

#include "litmus/hardware/run.hpp"

namespace farside::litmus {
namespace {

std::string item_text(const Test& test, Item item, Word value) {
  const auto number = static_cast<std::int64_t>(value);
  if (item.thread == model::kNone) {
    return fmt::format(" [{}]={};", test.location_names[item.index], number);
  }
  return fmt::format(" {}:{}={};", item.thread, test.register_names[item.thread][item.index],
                     number);
}

std::string whole_state_text(const Test& test, const model::FinalState& state) {
  std::string text;
  for (model::ThreadId thread = 0; thread < state.registers.size(); ++thread) {
    for (model::Register index = 0; index < state.registers[thread].size(); ++index) {
      text += item_text(test, {thread, index}, state.registers[thread][index]);
    }
  }
  for (model::Location location = 0; location < state.memory.size(); ++location) {
    text += item_text(test, {model::kNone, location}, state.memory[location]);
  }
  return text;
}

std::string row_text(const Test& test, const Histogram::Row& row) {
  const char* standing = !row.allowed ? "FORBIDDEN" : row.count == 0 ? "unseen" : "allowed";
  std::string text =
      fmt::format("{:>10}  {:<9} {}", row.count, standing, row.satisfies ? "*>" : ":>");
  for (std::size_t index = 0; index < row.values.size(); ++index) {
    text += item_text(test, test.shown[index], row.values[index]);
  }
  if (!row.allowed)
    text += fmt::format("\n{:>24}{}", "in full:", whole_state_text(test, row.example));
  return text + "\n";
}

std::string verdict_text(const Histogram& histogram) {
  if (histogram.forbidden() != 0) {
    return fmt::format("FAILED: {} of the iterations ended as the model forbids",
                       histogram.forbidden());
  }
  if (histogram.tested_nothing()) return "Nothing tested: every iteration was discarded";
  const auto seen = std::ranges::count_if(histogram.rows, &Histogram::Row::count);
  return fmt::format("Passed: saw {} of {} allowed states, and no forbidden one", seen,
                     histogram.rows.size());
}

}  // namespace

std::string histogram_text(const Test& test, const Histogram& histogram) {
  std::string text = fmt::format("Run {} on {}: {} iterations, {} discarded\n", test.name,
                                 histogram.fabric, histogram.iterations, histogram.discarded);
  for (const Histogram::Row& row : histogram.rows) text += row_text(test, row);
  return text + verdict_text(histogram) + "\n";
}

}  // namespace farside::litmus
