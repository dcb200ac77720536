#include "litmus/hardware/run.hpp"

#include <map>

#include "explore/script_program.hpp"
#include "explore/search.hpp"
#include "litmus/hardware/observe.hpp"

namespace farside::litmus {
namespace {

/// Rows in the order of their values, the forbidden ones last.
class Rows {
 public:
  explicit Rows(const Test& test) : test_(test) {}

  void add(const model::FinalState& state, bool allowed, std::uint64_t count) {
    std::vector<Word> values;
    values.reserve(test_.shown.size());
    for (const Item& item : test_.shown) values.push_back(item.value_in(state));
    const auto [entry, is_new] = rows_.try_emplace({!allowed, values});
    if (is_new) {
      entry->second = {.values = values,
                       .allowed = allowed,
                       .satisfies = test_.condition.holds_in(state),
                       .example = allowed ? model::FinalState() : state};
    }
    entry->second.count += count;
  }

  void append_to(std::vector<Histogram::Row>& rows) const {
    for (const auto& [key, row] : rows_) rows.push_back(row);
  }

 private:
  const Test& test_;
  std::map<std::pair<bool, std::vector<Word>>, Histogram::Row> rows_;
};

}  // namespace

std::uint64_t Histogram::forbidden() const {
  std::uint64_t total = 0;
  for (const Row& row : rows) total += row.allowed ? 0 : row.count;
  return total;
}

Histogram judge(const Test& test, const Observations& observations, base::Budget& budget) {
  Histogram histogram;
  histogram.iterations = histogram.discarded = observations.blocked;
  for (const auto& [state, count] : observations.counts) histogram.iterations += count;

  Rows rows(test);
  std::map<model::FinalState, std::uint64_t> unexplained = observations.counts;
  explore::ScriptProgram program(test.script);
  explore::Search search(program);
  while (const std::optional<explore::Ending> ending = search.next()) {
    budget.spend();
    if (*ending != explore::Ending::kComplete) continue;
    const model::FinalState state = program.final_state(search.graph());
    const auto seen = unexplained.extract(state);
    const std::uint64_t count = seen ? seen.mapped() : 0;
    if (!test.filter || test.filter->holds_in(state)) {
      rows.add(state, true, count);
    } else {
      histogram.discarded += count;
    }
  }
  for (const auto& [state, count] : unexplained) rows.add(state, false, count);
  rows.append_to(histogram.rows);
  return histogram;
}

std::optional<Histogram> run_on_fabric(const Test& test, const RunOptions& options,
                                       base::Budget& budget) {
  const std::optional<Observations> observations = observe(test.script, options, budget);
  if (!observations) return std::nullopt;
  Histogram histogram = judge(test, *observations, budget);
  histogram.fabric = options.fabric;
  return histogram;
}

}  // namespace farside::litmus
