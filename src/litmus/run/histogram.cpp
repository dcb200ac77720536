#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "explore/script_program.hpp"
#include "litmus/herd7_log.hpp"
#include "litmus/run/run.hpp"

namespace farside::litmus {
namespace {

std::string row_text(const Test& test, const Histogram::Row& row) {
  const char* standing = !row.allowed ? "FORBIDDEN" : row.count == 0 ? "unseen" : "allowed";
  std::string text =
      fmt::format("{:>10}  {:<9} {}", row.count, standing, row.satisfies ? "*>" : ":>");
  if (!row.values.empty()) text += " " + state_text(test, row.values);
  if (!row.allowed) {
    text += fmt::format("\n{:>24} {}", "in full:", whole_state_text(test, row.example));
  }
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

std::uint64_t Histogram::forbidden() const {
  std::uint64_t total = 0;
  for (const Row& row : rows) total += row.allowed ? 0 : row.count;
  return total;
}

Histogram compare_with_model(const Test& test, const Observations& observations,
                             base::Budget& budget) {
  Histogram histogram;
  histogram.iterations = histogram.discarded = observations.blocked;
  for (const auto& [state, count] : observations.counts) histogram.iterations += count;

  // Rows are in the order of their values as unsigned words, with the forbidden ones last.
  std::map<std::pair<bool, std::vector<Word>>, Histogram::Row> rows;
  const auto add = [&](const model::FinalState& state, bool allowed, std::uint64_t count) {
    const State values = test.shown_in(state);
    const Histogram::Row empty = {.values = values,
                                  .allowed = allowed,
                                  .satisfies = test.condition.holds_in(state),
                                  .example = allowed ? model::FinalState() : state};
    const std::vector<Word> words(values.begin(), values.end());
    rows.try_emplace({!allowed, words}, empty).first->second.count += count;
  };

  std::map<model::FinalState, std::uint64_t> unexplained = observations.counts;
  explore::for_each_execution(test.script, budget, [&](const auto&, const auto& state) {
    const auto seen = unexplained.extract(state);
    const std::uint64_t count = seen ? seen.mapped() : 0;
    if (test.passes_filter(state)) {
      add(state, true, count);
    } else {
      histogram.discarded += count;
    }
    return true;
  });
  for (const auto& [state, count] : unexplained) add(state, false, count);
  for (const auto& [key, row] : rows) histogram.rows.push_back(row);
  return histogram;
}

std::optional<Histogram> run_on_fabric(const Test& test, const RunOptions& options,
                                       base::Budget& budget) {
  const std::optional<Observations> observations = observe(test.script, options, budget);
  if (!observations) return std::nullopt;
  Histogram histogram = compare_with_model(test, *observations, budget);
  histogram.fabric = options.fabric;
  return histogram;
}

std::string histogram_text(const Test& test, const Histogram& histogram) {
  std::string text = fmt::format("Run {} on {}: {} iterations, {} discarded\n", test.name,
                                 histogram.fabric, histogram.iterations, histogram.discarded);
  for (const Histogram::Row& row : histogram.rows) text += row_text(test, row);
  return text + verdict_text(histogram) + "\n";
}

}  // namespace farside::litmus
