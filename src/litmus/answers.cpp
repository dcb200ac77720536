#include "litmus/answers.hpp"

#include <chrono>

#include "litmus/herd7_log.hpp"

namespace farside::litmus {

std::optional<Answers> answer_request(const Test& test, const Request& request,
                                      base::Budget& budget) {
  const base::Budget::Scope scope(budget);
  Answers answers = {.engine = request.engine};
  if (request.run) {
    answers.histogram = run_on_fabric(test, *request.run, budget);
    if (!answers.histogram) return std::nullopt;
  }

  const auto start = std::chrono::steady_clock::now();
  answers.result = run_engine(test, request.engine, budget);
  answers.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (request.cross_check) answers.differences = cross_check(test, budget);
  if (request.explain) answers.explanation = explain(test, budget);
  if (request.robust) answers.robustness = check_robustness(test, budget);
  if (request.fix) answers.repair = fix(test, budget);

  if (!request.picture) return answers;
  if (answers.robustness) {
    answers.picture = answers.robustness->dot;
  } else if (answers.explanation) {
    answers.picture = answers.explanation->dot;
  } else if (answers.result.sought(test.quantifier) > 0) {
    answers.picture = explain(test, budget).dot;
  }
  return answers;
}

std::string answers_text(const Test& test, const Answers& answers) {
  std::string text = answers.repair ? repair_text(test, *answers.repair) + '\n'
                                    : report(test, answers.result, answers.seconds);
  if (answers.differences) text += cross_check_text(test, *answers.differences) + '\n';
  if (answers.explanation) text += answers.explanation->text + '\n';
  if (answers.robustness) text += answers.robustness->text + '\n';
  if (answers.histogram) text += histogram_text(test, *answers.histogram) + '\n';
  return text;
}

}  // namespace farside::litmus
