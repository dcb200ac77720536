#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "litmus/print.hpp"
#include "litmus/spelling.hpp"

namespace farside::litmus {
namespace {

using model::kNone;
using model::Statement;
using Is = Statement::Kind;
using Term = model::Expression::Term;
using Names = std::vector<std::string>;

/// What may stand without parentheses.
enum class Level : std::uint8_t { kComparison, kSum, kOperand };

std::string_view operator_text(Term::Kind kind) {
  return std::ranges::find(kOperators, kind, [](const auto& entry) { return entry.second; })->first;
}

/// Writes the operand that ends just before `end`, and moves `end` to its start.
std::string operand_text(const Term*& end, const Names& registers, Level wanted) {
  const Term& term = *--end;
  if (term.kind == Term::Kind::kNumber)
    return std::to_string(static_cast<std::int64_t>(term.value));
  if (term.kind == Term::Kind::kRegister) return registers[term.value];
  const Level level = term.kind >= Term::Kind::kEqual ? Level::kComparison : Level::kSum;
  const std::string right =
      operand_text(end, registers, level == Level::kSum ? Level::kOperand : Level::kSum);
  const std::string left = operand_text(end, registers, Level::kSum);
  const std::string text = fmt::format("{} {} {}", left, operator_text(term.kind), right);
  return level < wanted ? "(" + text + ")" : text;
}

std::string expression_text(const model::Expression& expression, const Names& registers,
                            Level wanted = Level::kComparison) {
  const Term* end = expression.terms.data() + expression.terms.size();
  return expression.terms.empty() ? "0" : operand_text(end, registers, wanted);
}

/// By `Statement::Kind`.
constexpr std::array<std::string_view, 22> kRdmaForms = {
    "{r} := {e}",
    "{r} := {x}",
    "{x} := {e}",
    "{x} := {source}",
    "{r} := CAS({x}, {expected}, {e})",
    "{r} := XCHG({x}, {e})",
    "mfence",
    "~{z} {assign} {x}",
    "~{z} {assign} {e}",
    "{x} {assign} ~{z}",
    "{x} {assign} RFAA(~{z}, {e})",
    "{x} {assign} RCAS(~{z}, {expected}, {e})",
    "poll({peer})",
    "wait({tag})",
    "rfence({peer})",
    "gfence({peer})",
    "if ({e}) {{",
    "}} else {{",
    "}}",
    "assume ({e})",
    "await ({x} {comparison} {e})",
    "await (~{z} {comparison} {e})",
};
static_assert(kRdmaForms.size() == static_cast<std::size_t>(Is::kAwaitRemote) + 1);

std::string rdma_text(const Test& test, const Names& registers, const Statement& statement) {
  const auto name = [](const Names& names, std::uint32_t index) {
    return index == kNone ? std::string() : names[index];
  };
  const std::string tag = name(test.tag_names, statement.tag);
  const Level level = statement.kind >= Is::kAwaitLocal ? Level::kSum : Level::kComparison;
  return fmt::format(fmt::runtime(kRdmaForms[static_cast<std::size_t>(statement.kind)]),
                     fmt::arg("r", name(registers, statement.target)),
                     fmt::arg("x", name(test.location_names, statement.local)),
                     fmt::arg("z", name(test.location_names, statement.remote)),
                     fmt::arg("source", name(test.location_names, statement.source)),
                     fmt::arg("e", expression_text(statement.value, registers, level)),
                     fmt::arg("expected", expression_text(statement.expected, registers)),
                     fmt::arg("comparison", operator_text(statement.comparison)),
                     fmt::arg("peer", statement.peer), fmt::arg("tag", tag),
                     fmt::arg("assign", tag.empty() ? ":=" : ":=[" + tag + "]"));
}

/// A move or an exchange.
std::string x86_text(const Test& test, const Names& registers, const Statement& statement) {
  const bool is_long = test.architecture == Architecture::kX86Long;
  const bool is_sized = statement.local < test.location_bytes.size();
  const int part = is_sized ? std::countr_zero(test.location_bytes[statement.local]) : 3;
  const auto held = [&](Word index) {
    return is_long ? fmt::format("%{}", kX86LongRegisters[index][part]) : registers[index];
  };
  const auto memory = [&] {
    const std::string& name = test.location_names[statement.local];
    return is_long ? "(" + name + ")" : "[" + name + "]";
  };
  const auto value = [&] {
    const std::vector<Term>& terms = statement.value.terms;
    const bool is_held = !terms.empty() && terms.front().kind == Term::Kind::kRegister;
    return is_held ? held(terms.front().value) : "$" + expression_text(statement.value, registers);
  };
  const bool exchanges = statement.kind == Is::kExchange;
  const std::string to =
      exchanges || statement.kind == Is::kStore ? memory() : held(statement.target);
  const std::string from = statement.kind == Is::kLoad ? memory() : value();
  if (!is_long) return fmt::format("{} {},{}", exchanges ? "XCHG" : "MOV", to, from);
  return fmt::format("{}{} {},{}", exchanges ? "xchg" : "mov", kX86Suffixes[part], from, to);
}

}  // namespace

std::string statement_text(const Test& test, model::ThreadId thread, const Statement& statement) {
  const Names& registers = test.register_names[thread];
  const bool moves = statement.kind <= Is::kStore || statement.kind == Is::kExchange;
  if (moves && test.architecture != Architecture::kRdma)
    return x86_text(test, registers, statement);
  if (statement.kind == Is::kMemoryFence && test.architecture == Architecture::kX86)
    return "MFENCE";
  return rdma_text(test, registers, statement);
}

}  // namespace farside::litmus
