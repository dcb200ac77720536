#pragma once

// What explanations and robustness reports share.

#include <string>
#include <string_view>
#include <vector>

#include "litmus/answers/answers.hpp"
#include "model/consistency.hpp"
#include "report/naming.hpp"

namespace farside::litmus {

/// Names an execution of `explore::ScriptProgram` as its test does.
class TestNaming final : public report::Naming {
 public:
  explicit TestNaming(const Test& test) : test_(test) {}

  [[nodiscard]] std::string thread(model::ThreadId thread) const override;
  [[nodiscard]] Rank node(model::ThreadId thread) const override;
  [[nodiscard]] std::string location(model::Location location) const override;
  [[nodiscard]] std::string instruction(const model::Operation& operation) const override;

 private:
  const Test& test_;
};

/// A complete execution, or a candidate for one.
struct Execution {
  model::Graph graph;
  model::FinalState state;
};

/// The items that the test shows, as in "0:r0 = 1, x = 2".
std::string state_text(const Test& test, const model::FinalState& state);

/// For an execution that the model allows: its points, in an order in which they can happen.
std::vector<model::Point> order_of(const model::Graph& graph);

using WhyEdge = std::string_view (*)(const model::Graph&, const model::Edge&);
Reasons reasons_of(const model::Graph& graph, const model::Cycle& cycle, const TestNaming& naming,
                   WhyEdge why);

std::string steps_text(const std::vector<std::string>& steps);
std::string cycle_text(const Reasons& cycle);

}  // namespace farside::litmus
