#include <fmt/core.h>

#include "litmus/fix/fix.hpp"
#include "litmus/print.hpp"

namespace farside::litmus {
namespace {

std::string quoted(const Test& test, model::ThreadId thread, std::uint32_t index) {
  const model::Statement& statement = test.script.threads[thread].statements[index];
  return fmt::format("`{}`", statement_text(test, thread, statement));
}

std::string what_is_added(const Test& test, const Insertion& insertion) {
  switch (insertion.kind) {
    case Insertion::Kind::kMemoryFence:
      return "mfence";
    case Insertion::Kind::kRemoteFence:
      return fmt::format("rfence({})", insertion.peer);
    case Insertion::Kind::kWait:
      return "a wait for " + quoted(test, insertion.thread, insertion.operation);
    default:
      return fmt::format("gfence({})", insertion.peer);
  }
}

}  // namespace

std::string repair_text(const Test& test, const Repair& repair) {
  const char* goal =
      test.quantifier == Quantifier::kForall ? "a breach of the condition" : "the condition";
  if (repair.verdict == Repair::Verdict::kUnneeded) {
    return fmt::format("Fix {}: none is needed; {} is already unreachable\n", test.name, goal);
  }
  if (repair.verdict == Repair::Verdict::kImpossible) {
    return fmt::format("Fix {}: none exists; no waits and fences make {} unreachable\n", test.name,
                       goal);
  }
  std::string text =
      fmt::format("{}(* Repaired at cost {}, and checked again: {} is unreachable.\n",
                  repair.source, repair.cost, goal);
  for (const Insertion& insertion : repair.insertions) {
    text += fmt::format("   P{}: {} before {}\n", insertion.thread, what_is_added(test, insertion),
                        quoted(test, insertion.thread, insertion.before));
  }
  return text + "*)\n";
}

}  // namespace farside::litmus
