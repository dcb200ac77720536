#pragma once

// Answers all that `farside litmus` asks about one test, and formats that as text or JSON.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "litmus/engines.hpp"
#include "litmus/explain/explain.hpp"
#include "litmus/fix/fix.hpp"
#include "litmus/run/run.hpp"

namespace farside::litmus {

/// What the command line asks for.
struct Request {
  Engine engine = Engine::kGraph;
  bool cross_check = false;
  bool explain = false;
  bool picture = false;
  bool robust = false;
  bool fix = false;
  std::optional<RunOptions> run;
};

/// Each optional part is there if it was asked for.
struct Answers {
  Engine engine = Engine::kGraph;
  Result result;
  double seconds = 0;  ///< The time that it took to find `result`.
  std::optional<std::vector<Difference>> differences;
  std::optional<Explanation> explanation;
  std::optional<Robustness> robustness;
  std::optional<Repair> repair;
  std::optional<Histogram> histogram;
  /// In Graphviz's language: the picture of `robustness` if that is set, else of `explanation`,
  /// else an execution for which `Test::is_sought` holds. Empty if there is nothing to draw.
  std::string picture;

  /// The engines differ, or a fabric did what the model forbids.
  [[nodiscard]] bool shows_violation() const {
    return (differences && !differences->empty()) || (histogram && histogram->forbidden() > 0);
  }
};

/// Under a launcher, only rank 0 gets answers. Throws base::LimitReached rather than return a part.
std::optional<Answers> answer_request(const Test& test, const Request& request,
                                      base::Budget& budget);

/// herd7's report, or a repair in its place, and then the other answers.
std::string answers_text(const Test& test, const Answers& answers);

/// Why a file has no answer.
struct Failure {
  std::string cause;
  std::size_t line = 0;  ///< 0 if the cause has no place in the file.
  std::size_t column = 0;
  bool limit_reached = false;
};

/// This and `failure_json` return one JSON object on one line, whose members docs/litmus.md lists.
/// `picture_file` is empty if none was written.
std::string answers_json(const std::string& file, const Test& test, const Answers& answers,
                         const std::string& picture_file);

std::string failure_json(const std::string& file, const Failure& failure);

}  // namespace farside::litmus
