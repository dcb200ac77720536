#include <fmt/format.h>

#include <cctype>

#include "base/counted.hpp"
#include "base/wrap.hpp"
#include "cli/check/print.hpp"

namespace farside::cli {
namespace {

constexpr std::size_t kMaxListedOutcomes = 50;

/// The program's words must not steer the terminal, or pose as lines of the report.
std::string one_line(std::string_view text) {
  std::string line;
  for (const unsigned char c : text) {
    line +=
        std::iscntrl(c) != 0 ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  return line;
}

/// Indented, so that no word of the program's starts a line.
std::string paragraph(std::string_view text) {
  constexpr std::size_t kWidth = 96;
  return fmt::format("\n  {}\n", fmt::join(base::wrap(one_line(text), kWidth), "\n  "));
}

std::string verdict_text(const Order& order, const CheckReport& report) {
  const std::string nodes = base::counted(static_cast<std::uint64_t>(order.options.nodes), "node");
  const std::string executions = base::counted(report.executions, "execution");
  if (report.verdict == Verdict::kVerified) {
    return fmt::format("verified: every execution of this program with {} passes ({})\n", nodes,
                       executions);
  }
  if (report.verdict == Verdict::kIncomplete) {
    return fmt::format("incomplete: {}\n{} with {} showed no violation; others may.\n",
                       one_line(report.cut_short), executions, nodes);
  }
  if (order.is_replay()) return fmt::format("violation: replayed with {}\n", nodes);
  return fmt::format("violation: found with {}, after {} without one\n", nodes, executions);
}

std::string basis_text(const Order& order, const CheckReport& report) {
  if (!order.options.abstract) return {};
  return report.violation ? "This rests on the objects' specifications, which may allow what their "
                            "code never does.\n"
                          : "This rests on the objects' specifications; verify their code "
                            "against them.\n";
}

std::string outcomes_text(const CheckReport& report) {
  const std::set<Outcome>& outcomes = report.outcomes;
  if (outcomes.empty() || outcomes.rbegin()->empty()) return {};
  std::string text = fmt::format("\n{}{}:\n", base::counted(outcomes.size(), "outcome"),
                                 report.verdict == Verdict::kVerified ? "" : " so far");
  std::size_t listed = 0;
  for (const Outcome& outcome : outcomes) {
    if (listed++ == kMaxListedOutcomes) return text + "  ... (--json lists them all)\n";
    for (const auto& [name, value] : outcome) text += fmt::format("  {}={}", one_line(name), value);
    text += outcome.empty() ? "  (nothing observed)\n" : "\n";
  }
  return text;
}

std::string violation_text(const Order& order, const Violation& violation) {
  std::string text = fmt::format("\n{}\n", one_line(violation.message));
  if (!violation.steps.empty()) text += '\n';
  const std::size_t width = std::to_string(violation.steps.size()).size();
  for (std::size_t index = 0; index < violation.steps.size(); ++index) {
    text += fmt::format("  {:>{}}. {}\n", index + 1, width, one_line(violation.steps[index]));
  }
  if (!violation.reordering.empty()) text += paragraph(violation.reordering);
  if (violation.replay.empty() || order.is_debugging()) return text;
  return text + fmt::format(
                    "\nTo run this execution again (for a debugger, put `gdb --args` before the "
                    "program):\n  {}\n",
                    replay_command(order, violation.replay));
}

}  // namespace

std::string report_text(const Order& order, const CheckReport& report) {
  std::string text =
      verdict_text(order, report) + basis_text(order, report) + outcomes_text(report);
  if (!report.warnings.empty()) text += '\n';
  for (const Warning& warning : report.warnings) {
    text += fmt::format("warning: {}\n", one_line(warning.message));
  }
  if (report.violation) text += violation_text(order, *report.violation);
  return text;
}

}  // namespace farside::cli
