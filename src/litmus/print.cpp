#include "litmus/print.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "litmus/spelling.hpp"

namespace farside::litmus {
namespace {

using model::kNone;
using model::Statement;
using model::ThreadId;
using Kind = Proposition::Kind;

std::string name_of(const Test& test, Item item) {
  if (item.thread == kNone) return test.location_names[item.index];
  return fmt::format("{}:{}", item.thread, test.register_names[item.thread][item.index]);
}

void collect(const Proposition& proposition, std::set<Item>& items) {
  if (proposition.kind == Kind::kEquals) items.insert(proposition.item);
  for (const Proposition& operand : proposition.operands) collect(operand, items);
}

/// Parenthesises every mixture of connectives, so that no reader needs their precedence.
std::string source_of(const Test& test, const Proposition& proposition, bool is_operand = false) {
  const Kind kind = proposition.kind;
  if (kind == Kind::kTrue || kind == Kind::kFalse) return kind == Kind::kTrue ? "true" : "false";
  if (kind == Kind::kEquals) {
    return fmt::format("{}={}", name_of(test, proposition.item),
                       static_cast<std::int64_t>(proposition.value));
  }
  if (kind == Kind::kNot) return "not " + source_of(test, proposition.operands.front(), true);
  std::string text;
  for (const Proposition& operand : proposition.operands) {
    if (!text.empty()) text += kind == Kind::kAnd ? " /\\ " : kind == Kind::kOr ? " \\/ " : " => ";
    text += source_of(test, operand, true);
  }
  return is_operand ? "(" + text + ")" : text;
}

bool uses(const model::Script::Thread& thread, model::Register index) {
  const model::Expression::Term read{model::Expression::Term::Kind::kRegister, index};
  return std::ranges::any_of(thread.statements, [&](const Statement& statement) {
    return statement.target == index || std::ranges::count(statement.value.terms, read) > 0 ||
           std::ranges::count(statement.expected.terms, read) > 0;
  });
}

std::string_view type_of(const Test& test, model::Location location) {
  if (test.architecture != Architecture::kX86Long) return "";
  const int bytes = location < test.location_bytes.size() ? test.location_bytes[location] : 8;
  return bytes == 1 ? "uint8_t " : bytes == 2 ? "uint16_t " : bytes == 4 ? "int " : "int64_t ";
}

/// Every location, and the registers that the table alone would not bring back.
std::string declarations(const Test& test) {
  std::string text = "{ ";
  for (model::Location location = 0; location < test.script.variables.size(); ++location) {
    const auto [home, initial] = test.script.variables[location];
    text += fmt::format("{}{}{}={}; ", type_of(test, location), test.location_names[location],
                        test.architecture == Architecture::kRdma ? fmt::format("@{}", home) : "",
                        static_cast<std::int64_t>(initial));
  }
  std::set<Item> named(test.shown.begin(), test.shown.end());
  if (test.filter) collect(*test.filter, named);
  for (ThreadId id = 0; id < test.script.threads.size(); ++id) {
    const model::Script::Thread& thread = test.script.threads[id];
    for (model::Register index = 0; index < thread.registers.size(); ++index) {
      const auto value = static_cast<std::int64_t>(thread.registers[index]);
      const bool is_needed = named.contains({id, index}) || index + 1 == thread.registers.size();
      if (value != 0 || (is_needed && !uses(thread, index))) {
        text += fmt::format("{}={}; ", name_of(test, {id, index}), value);
      }
    }
  }
  return text + "}\n";
}

/// A thread's heading and statements, indented by branch and padded to one width.
std::vector<std::string> column_of(const Test& test, ThreadId id, std::size_t rows) {
  const model::Script::Thread& thread = test.script.threads[id];
  std::vector<std::string> cells = {fmt::format("P{}", id)};
  if (test.architecture == Architecture::kRdma) cells.front() += fmt::format("@{}", thread.node);
  std::size_t indent = 0;
  for (const Statement& statement : thread.statements) {
    if (statement.kind == Statement::Kind::kElse || statement.kind == Statement::Kind::kEndIf)
      indent -= 2;
    cells.push_back(std::string(indent, ' ') + statement_text(test, id, statement));
    if (statement.kind == Statement::Kind::kElse || statement.kind == Statement::Kind::kIf)
      indent += 2;
  }
  std::size_t width = 0;
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  cells.resize(rows);
  for (std::string& cell : cells) cell.resize(width, ' ');
  return cells;
}

std::string table(const Test& test) {
  const std::vector<model::Script::Thread>& threads = test.script.threads;
  std::size_t rows = 1;
  for (const auto& thread : threads) rows = std::max(rows, thread.statements.size() + 1);
  std::vector<std::string> lines(rows);
  for (ThreadId id = 0; id < threads.size(); ++id) {
    const std::vector<std::string> cells = column_of(test, id, rows);
    for (std::size_t row = 0; row < rows; ++row) {
      lines[row] += fmt::format(" {} {}", cells[row], id + 1 == threads.size() ? ";\n" : "|");
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

std::string question(const Test& test) {
  constexpr std::array<std::string_view, 3> kQuantifiers = {"exists", "~exists", "forall"};
  std::set<Item> mentioned;
  collect(test.condition, mentioned);
  std::string text;
  for (const Item item : test.shown) {
    if (!mentioned.contains(item)) text += (text.empty() ? "" : " ") + name_of(test, item) + ";";
  }
  if (!text.empty()) text = "locations [" + text + "]\n";
  if (test.filter) text += "filter (" + source_of(test, *test.filter) + ")\n";
  return fmt::format("{}{} ({})\n", text, kQuantifiers[static_cast<std::size_t>(test.quantifier)],
                     source_of(test, test.condition));
}

}  // namespace

std::string print(const Test& test) {
  std::string text = fmt::format(
      "{} {}\n", kArchitectures[static_cast<std::size_t>(test.architecture)], test.name);
  if (!test.description.empty()) text += '"' + test.description + "\"\n";
  return text + declarations(test) + table(test) + question(test);
}

}  // namespace farside::litmus
