#include <fmt/core.h>

#include "litmus/parse/parse.hpp"
#include "litmus/parse/sections.hpp"

namespace farside::litmus::syntax {
namespace {

using Kind = Proposition::Kind;

Proposition negation(Proposition operand) {
  Proposition result{.kind = Kind::kNot};
  result.operands.push_back(std::move(operand));
  return result;
}

std::size_t height_of(const Proposition& proposition) {
  std::size_t height = 0;
  for (const Proposition& operand : proposition.operands) {
    height = std::max(height, height_of(operand) + 1);
  }
  return height;
}

/// Reads a proposition. As in herd7, `not` binds tightest, then `=>`, then `/\`, then `\/`.
class PropositionReader {
 public:
  PropositionReader(Cursor& cursor, TestBuilder& builder) : cursor_(cursor), builder_(builder) {}

  std::vector<Item> mentioned;

  Proposition read() {
    const Token& start = cursor_.peek();
    Proposition whole = chain(Kind::kOr, 0);
    check_limit(start, height_of(whole), kMaxConnectives, "levels of connectives");
    return whole;
  }

 private:
  Proposition chain(Kind kind, std::size_t depth) {
    const std::string_view joiner = kind == Kind::kOr ? "\\/" : "/\\";
    Proposition whole{.kind = kind};
    do {
      Proposition part = kind == Kind::kOr ? chain(Kind::kAnd, depth) : implication(depth);
      if (whole.operands.empty() && !cursor_.peek().is(joiner)) return part;
      if (part.kind == kind) {
        std::ranges::move(part.operands, std::back_inserter(whole.operands));
      } else {
        whole.operands.push_back(std::move(part));
      }
    } while (cursor_.accept(joiner));
    return whole;
  }

  Proposition implication(std::size_t depth) {
    Proposition premise = operand(depth);
    if (!cursor_.accept("=>")) return premise;
    Proposition whole{.kind = Kind::kImplies};
    whole.operands.push_back(std::move(premise));
    whole.operands.push_back(implication(depth + 1));
    return whole;
  }

  Proposition operand(std::size_t depth) {
    check_limit(cursor_.peek(), depth, kMaxNesting, "levels of nesting");
    if (cursor_.accept("true")) return {.kind = Kind::kTrue};
    if (cursor_.accept("false")) return {.kind = Kind::kFalse};
    if (cursor_.accept("not") || cursor_.accept("~")) return negation(operand(depth + 1));
    if (!cursor_.accept("(")) return equation();
    Proposition inner = chain(Kind::kOr, depth + 1);
    cursor_.expect(")");
    return inner;
  }

  Proposition equation() {
    const Item item = mentioned.emplace_back(read_item(cursor_, builder_));
    const bool differs = cursor_.accept("!=") || cursor_.accept("<>");
    if (!differs && !cursor_.accept("==")) cursor_.expect("=");
    if (cursor_.peek(1).is(":") || cursor_.peek().is("[") || cursor_.peek().is_word()) {
      fail(cursor_.peek(), "a condition compares with numbers only, not registers or locations");
    }
    Proposition equals{.kind = Kind::kEquals, .item = item, .value = builder_.read_value(cursor_)};
    return differs ? negation(std::move(equals)) : equals;
  }

  Cursor& cursor_;
  TestBuilder& builder_;
};

void read_locations(Cursor& cursor, TestBuilder& builder, std::vector<Item>& items) {
  cursor.expect("[");
  while (!cursor.accept("]")) {
    items.push_back(read_item(cursor, builder));
    if (!cursor.peek().is("]")) cursor.expect(";");
  }
}

Quantifier read_quantifier(Cursor& cursor) {
  if (cursor.accept("forall")) return Quantifier::kForall;
  if (cursor.accept("~") || cursor.accept("not")) {
    cursor.expect("exists");
    return Quantifier::kNotExists;
  }
  if (!cursor.accept("exists") && !cursor.accept("final") && !cursor.peek().is("(")) {
    cursor.fail_expecting("'exists', '~exists' or 'forall'");
  }
  return Quantifier::kExists;
}

/// `with tso: exists;` records what other models answer, and changes nothing.
void skip_expectations(Cursor& cursor) {
  while (cursor.peek().is_word()) {
    while (!cursor.peek().is_end() && !cursor.accept(":")) cursor.take();
    read_quantifier(cursor);
    cursor.accept(";");
  }
}

/// Registers by thread and index, and then locations by name, as herd7 prints them.
std::vector<Item> in_print_order(std::vector<Item> items, const Test& test) {
  std::ranges::sort(items, [&](Item left, Item right) {
    if (left.thread != model::kNone || right.thread != model::kNone) return left < right;
    return test.location_names[left.index] < test.location_names[right.index];
  });
  items.erase(std::unique(items.begin(), items.end()), items.end());
  return items;
}

}  // namespace

model::ThreadId read_thread_prefix(Cursor& cursor, const TestBuilder& builder) {
  const Token& token = cursor.peek();
  const model::ThreadId thread = cursor.thread();
  const std::size_t count = builder.test.script.threads.size();
  if (thread >= count) {
    fail(token, fmt::format("there is no thread {}: the last is P{}", thread, count - 1));
  }
  cursor.expect(":");
  return thread;
}

Item read_item(Cursor& cursor, TestBuilder& builder) {
  if (cursor.peek(1).is(":")) {
    const model::ThreadId thread = read_thread_prefix(cursor, builder);
    const Token& name = cursor.peek();
    const std::optional<RegisterName> known = builder.find_register(name);
    if (builder.is_rdma() && known && !builder.is_used({thread, known->index})) {
      fail(name, fmt::format("unknown register: P{} never uses {}", thread, name.quoted()));
    }
    return {thread, builder.read_register(cursor, thread).index};
  }
  const bool bracketed = cursor.accept("[");
  if (!cursor.peek().is_word()) cursor.fail_expecting("a location, or a thread's register");
  const model::Location location = builder.read_location(cursor);
  if (bracketed) cursor.expect("]");
  return {.index = location};
}

bool starts_question(const Cursor& cursor) {
  const Token& token = cursor.peek();
  return token.is_end() || token.is("(") || token.is("locations") || token.is("filter") ||
         token.is("final") || token.is("forall") ||
         cursor.peek(token.is("~") || token.is("not") ? 1 : 0).is("exists");
}

void read_question(Cursor& cursor, TestBuilder& builder) {
  Test& test = builder.test;
  PropositionReader reader(cursor, builder);
  if (cursor.accept("locations")) read_locations(cursor, builder, reader.mentioned);
  if (cursor.accept("filter")) test.filter = PropositionReader(cursor, builder).read();
  if (cursor.peek().is_end()) {
    test.quantifier = Quantifier::kForall;
  } else {
    test.quantifier = read_quantifier(cursor);
    test.condition = reader.read();
  }
  cursor.accept(";");
  if (cursor.accept("with")) skip_expectations(cursor);
  if (!cursor.peek().is_end()) cursor.fail_expecting("the end of the file after the condition");
  test.shown = in_print_order(std::move(reader.mentioned), test);
}

}  // namespace farside::litmus::syntax
