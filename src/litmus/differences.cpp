#include "litmus/differences.hpp"

#include <fmt/format.h>

#include "litmus/report.hpp"

namespace farside::litmus {
namespace {

std::string whole_state_text(const Test& test, const model::FinalState& state) {
  std::vector<std::string> parts;
  const auto add = [&](const Item& item) {
    const auto value = static_cast<std::int64_t>(item.value_in(state));
    parts.push_back(fmt::format("{}={};", item_text(test, item), value));
  };
  for (model::ThreadId thread = 0; thread < test.register_names.size(); ++thread) {
    for (std::uint32_t i = 0; i < test.register_names[thread].size(); ++i) add({thread, i});
  }
  for (std::uint32_t i = 0; i < test.location_names.size(); ++i) add({model::kNone, i});
  return fmt::to_string(fmt::join(parts, " "));
}

}  // namespace

std::vector<Difference> differences(
    const Test& test, const std::array<std::set<model::FinalState>, kEngines.size()>& reached) {
  std::set<model::FinalState> all;
  for (const auto& states : reached) {
    for (const model::FinalState& state : states) {
      base::Budget::charge(state.memory.size() + state.registers.size());
      all.insert(state);
    }
  }

  std::vector<Difference> found;
  for (const model::FinalState& state : all) {
    Difference difference;
    for (std::size_t i = 0; i < kEngines.size(); ++i) {
      auto& side = reached[i].contains(state) ? difference.reached_by : difference.missed_by;
      side.push_back(engine_name(kEngines[i]));
    }
    if (difference.missed_by.empty()) continue;
    difference.state = whole_state_text(test, state);
    found.push_back(std::move(difference));
  }
  return found;
}

std::vector<Difference> cross_check(const Test& test, base::Budget& budget) {
  std::array<std::set<model::FinalState>, kEngines.size()> reached;
  for (std::size_t i = 0; i < kEngines.size(); ++i) {
    reached[i] = final_states(test.script, kEngines[i], budget);
  }
  return differences(test, reached);
}

std::string cross_check_text(const Test& test, const std::vector<Difference>& found) {
  std::string text =
      fmt::format("Cross-check {} {}\n", test.name, found.empty() ? "Agree" : "Differ");
  for (const Difference& difference : found) {
    text += fmt::format("{} reached by {}, not by {}\n", difference.state,
                        fmt::join(difference.reached_by, " and "),
                        fmt::join(difference.missed_by, " or "));
  }
  return text;
}

}  // namespace farside::litmus
