#include "farside/spec/verify.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"
#include "spec/verify/refinement.hpp"

namespace farside::spec {
namespace {

constexpr int kMostCalls = 9;

void check_bound(const Subject& subject, const VerifyOptions& options) {
  if (!subject.build || subject.moves.empty()) {
    throw UsageError("this subject has no moves; list the calls that clients may make");
  }
  if (options.nodes < 1 || options.nodes > limits::kMaxCheckedNodes) {
    throw UsageError(fmt::format("{} nodes is out of range; use 1 to {}", options.nodes,
                                 limits::kMaxCheckedNodes));
  }
  if (options.calls < 1 || options.calls > kMostCalls) {
    throw UsageError(
        fmt::format("{} calls a thread is out of range; use 1 to {}", options.calls, kMostCalls));
  }
  for (const Rank rank : options.threads) {
    if (rank >= 0 && rank < options.nodes) continue;
    throw UsageError(
        fmt::format("a thread is on rank {}; use ranks from 0 to {}", rank, options.nodes - 1));
  }
}

std::vector<std::string> lines_of(const Script& client, const Subject& subject) {
  std::vector<std::string> lines;
  for (std::size_t thread = 0; thread < client.threads.size(); ++thread) {
    std::string calls;
    for (const std::size_t move : client.threads[thread].moves) {
      calls += (calls.empty() ? "" : "; ") + subject.moves[move].name;
    }
    if (!calls.empty()) lines.push_back(fmt::format("{}: {}", client.title(thread), calls));
  }
  return lines;
}

}  // namespace

VerifyReport verify(const Subject& subject, const VerifyOptions& options) {
  check_bound(subject, options);
  const auto start = std::chrono::steady_clock::now();
  const auto settings = [&] {
    CheckOptions check{.nodes = options.nodes};
    if (options.timeout) {
      using Seconds = std::chrono::duration<double>;
      check.timeout = std::max<Seconds>(
          Seconds(0.001), *options.timeout - (std::chrono::steady_clock::now() - start));
    }
    return check;
  };
  const auto is_sensible = [&](const Script& alone) {
    const CheckReport specified = Refinement(subject, options, alone).specify(settings());
    return !specified.violation || specified.violation->kind == Violation::Kind::kDeadlock;
  };

  VerifyReport report;
  for (const Script& client : all_clients(subject, options, is_sensible)) {
    Refinement refinement(subject, options, client);
    CheckReport checked = refinement.specify(settings());
    if (checked.violation) continue;
    if (checked.verdict == Verdict::kVerified) {
      checked = refinement.implement(settings());
      ++report.clients;
      report.executions += checked.executions;
    }
    if (checked.verdict == Verdict::kVerified) continue;
    report.verdict = checked.verdict;
    report.client = lines_of(client, subject);
    report.violation = std::move(checked.violation);
    report.cut_short = std::move(checked.cut_short);
    return report;
  }
  if (report.clients == 0) {
    report.verdict = Verdict::kIncomplete;
    report.cut_short = "the specification lets no client within the bound finish";
  }
  return report;
}

std::string to_string(const VerifyReport& report) {
  const std::string extent =
      fmt::format("{} clients, {} executions", report.clients, report.executions);
  if (report.verdict == Verdict::kVerified) return "verified up to the bound: " + extent + "\n";
  if (!report.violation) return fmt::format("incomplete: {}, after {}\n", report.cut_short, extent);

  std::string text = "refuted: " + report.violation->message + "\n\nThe client:\n";
  for (const std::string& line : report.client) text += "  " + line + "\n";
  text += "\nThe execution:\n";
  for (int number = 0; const std::string& step : report.violation->steps) {
    text += fmt::format("  {}. {}\n", ++number, step);
  }
  return text;
}

}  // namespace farside::spec
