#pragma once

// All that `farside litmus` can ask of one test, and all that it learns.

#include <optional>
#include <string>
#include <vector>

#include "litmus/answers/answers.hpp"
#include "litmus/differences.hpp"
#include "litmus/engines.hpp"
#include "litmus/fix/fix.hpp"
#include "litmus/hardware/run.hpp"

namespace farside::litmus {

struct Inquiry {
  Engine engine = Engine::kGraph;
  bool cross_check = false;
  bool explain = false;
  bool picture = false;
  bool robust = false;
  bool fix = false;
  std::optional<RunOptions> run;
};

/// Each optional part is there if it was asked for.
struct Findings {
  Engine engine = Engine::kGraph;
  Result result;
  double seconds = 0;  ///< That `result` took.
  std::optional<std::vector<Difference>> differences;
  std::optional<Explanation> explanation;
  std::optional<Robustness> robustness;
  std::optional<Repair> repair;
  std::optional<Histogram> histogram;
  /// In Graphviz's language: the weak execution if robustness was asked for, else the explanation
  /// if that was, else an execution that the test seeks. Empty if there is nothing to draw.
  std::string picture;

  /// The engines differ, or a fabric did what the model forbids.
  [[nodiscard]] bool shows_violation() const {
    return (differences && !differences->empty()) || (histogram && histogram->forbidden() > 0);
  }
};

/// Returns nothing on the nodes of a launched run that leave the report to rank 0.
/// Throws base::LimitReached rather than return a part of the findings.
std::optional<Findings> inquire(const Test& test, const Inquiry& inquiry, base::Budget& budget);

/// herd7's report, or a repair in its place, and then the other findings.
std::string findings_text(const Test& test, const Findings& findings);

}  // namespace farside::litmus
