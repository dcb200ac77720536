#include "litmus/inquiry.hpp"

#include <chrono>

#include "litmus/report.hpp"

namespace farside::litmus {

std::optional<Findings> inquire(const Test& test, const Inquiry& inquiry, base::Budget& budget) {
  const base::Budget::Scope scope(budget);
  Findings findings = {.engine = inquiry.engine};
  if (inquiry.run) {
    findings.histogram = run_on_fabric(test, *inquiry.run, budget);
    if (!findings.histogram) return std::nullopt;
  }

  const auto start = std::chrono::steady_clock::now();
  findings.result = run_engine(test, inquiry.engine, budget);
  findings.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (inquiry.cross_check) findings.differences = cross_check(test, budget);
  if (inquiry.explain) findings.explanation = explain(test, budget);
  if (inquiry.robust) findings.robustness = check_robustness(test, budget);
  if (inquiry.fix) findings.repair = fix(test, budget);

  if (!inquiry.picture) return findings;
  if (findings.robustness) {
    findings.picture = findings.robustness->dot;
  } else if (findings.explanation) {
    findings.picture = findings.explanation->dot;
  } else if (findings.result.sought(test.quantifier) > 0) {
    findings.picture = explain(test, budget).dot;
  }
  return findings;
}

std::string findings_text(const Test& test, const Findings& findings) {
  std::string text = findings.repair ? repair_text(test, *findings.repair) + '\n'
                                     : report(test, findings.result, findings.seconds);
  if (findings.differences) text += cross_check_text(test, *findings.differences) + '\n';
  if (findings.explanation) text += findings.explanation->text + '\n';
  if (findings.robustness) text += findings.robustness->text + '\n';
  if (findings.histogram) text += histogram_text(test, *findings.histogram) + '\n';
  return text;
}

}  // namespace farside::litmus
