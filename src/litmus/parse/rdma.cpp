#include <fmt/core.h>

#include "litmus/parse/parse.hpp"
#include "litmus/parse/sections.hpp"
#include "litmus/spelling.hpp"

namespace farside::litmus::syntax {
namespace {

using Term = model::Expression::Term;

std::optional<Term::Kind> read_comparison(Cursor& cursor) {
  if (cursor.accept("=")) return Term::Kind::kEqual;
  for (const auto& [spelling, kind] : kOperators) {
    if (kind >= Term::Kind::kEqual && cursor.accept(spelling)) return kind;
  }
  return std::nullopt;
}

/// Reads an expression by recursive descent, and leaves it in `result`.
class ExpressionReader {
 public:
  ExpressionReader(Cursor& cursor, TestBuilder& builder, model::ThreadId thread)
      : cursor_(cursor), builder_(builder), thread_(thread) {}

  model::Expression result;

  void comparison(std::size_t depth) {
    sum(depth);
    if (const auto kind = read_comparison(cursor_)) {
      sum(depth);
      emit({*kind});
    }
  }

  void sum(std::size_t depth) {
    operand(depth);
    while (cursor_.peek().is("+") || cursor_.peek().is("-")) {
      const Term::Kind kind = cursor_.take().is("+") ? Term::Kind::kAdd : Term::Kind::kSubtract;
      operand(depth);
      emit({kind});
    }
  }

 private:
  void operand(std::size_t depth) {
    const Token& token = cursor_.peek();
    check_limit(token, depth, kMaxNesting, "levels of nesting");
    if (cursor_.accept("(")) {
      comparison(depth + 1);
      cursor_.expect(")");
    } else if (cursor_.peek(token.is("-") ? 1 : 0).is_number()) {
      emit({Term::Kind::kNumber, builder_.read_value(cursor_)});
    } else if (cursor_.accept("-")) {
      emit({Term::Kind::kNumber, 0});
      operand(depth + 1);
      emit({Term::Kind::kSubtract});
    } else if (builder_.find_register(token)) {
      emit({Term::Kind::kRegister, builder_.read_register(cursor_, thread_).index});
    } else if (builder_.find_location(token)) {
      fail(token, "an expression cannot read memory: load " + token.quoted() + " into a register");
    } else {
      cursor_.fail_expecting("a number or a register");
    }
  }

  void emit(Term term) {
    result.terms.push_back(term);
    check_limit(cursor_.peek(), result.terms.size(), kMaxTerms, "terms in an expression");
  }

  Cursor& cursor_;
  TestBuilder& builder_;
  model::ThreadId thread_;
};

using model::Location;
using model::Statement;
using Is = Statement::Kind;

/// Reads one cell of an RDMA test.
class StatementReader {
 public:
  StatementReader(Cursor& cursor, TestBuilder& builder, model::ThreadId thread)
      : cursor_(cursor), builder_(builder), thread_(thread) {}

  Statement read() {
    if (cursor_.peek().is("~")) return put();
    if (cursor_.peek(1).is(":=")) {
      return builder_.find_register(cursor_.peek()) ? to_register() : to_location();
    }
    if (cursor_.accept("mfence")) return {.kind = Is::kMemoryFence};
    if (cursor_.accept("}")) {
      if (!cursor_.accept("else")) return {.kind = Is::kEndIf};
      cursor_.expect("{");
      return {.kind = Is::kElse};
    }
    if (cursor_.peek(1).is("=")) fail(cursor_.peek(1), "an assignment is written ':='");
    Statement statement = call(cursor_.word("an instruction"));
    cursor_.expect(")");
    if (statement.kind == Is::kIf) cursor_.expect("{");
    return statement;
  }

 private:
  /// Reads the rest of `name(...)`, but leaves the closing parenthesis.
  Statement call(const Token& name) {
    const auto calls = [&](std::string_view instruction) {
      if (name.is(instruction)) cursor_.expect("(");
      return name.is(instruction);
    };
    if (calls("poll")) return {.kind = Is::kPoll, .peer = peer()};
    if (calls("rfence")) return {.kind = Is::kRemoteFence, .peer = peer()};
    if (calls("gfence")) return {.kind = Is::kGlobalFence, .peer = peer()};
    if (calls("wait")) return {.kind = Is::kWait, .tag = builder_.read_tag(cursor_)};
    if (calls("if")) return {.kind = Is::kIf, .value = expression()};
    if (calls("assume")) return {.kind = Is::kAssume, .value = expression()};
    if (calls("await")) return await();
    if (name.is("else")) fail(name, "'else' shares its cell with both braces: '} else {'");
    fail(name, "unsupported instruction " + name.quoted());
  }

  Statement await() {
    Statement statement = cursor_.peek().is("~")
                              ? Statement{.kind = Is::kAwaitRemote, .remote = remote()}
                              : Statement{.kind = Is::kAwaitLocal, .local = local()};
    const auto comparison = read_comparison(cursor_);
    if (!comparison) cursor_.fail_expecting("a comparison");
    statement.comparison = *comparison;
    statement.value = expression(&ExpressionReader::sum);
    return statement;
  }

  Statement put() {
    Statement statement{.kind = Is::kPut, .remote = remote()};
    cursor_.expect(":=");
    statement.tag = tag();
    if (cursor_.peek().is("~")) fail(cursor_.peek(), "a put's source is local: get it first");
    if (at_call()) refuse_call();
    if (at_location()) {
      statement.local = local();
    } else {
      statement.kind = Is::kPutValue;
      statement.value = expression();
    }
    return statement;
  }

  Statement to_register() {
    Statement statement{.kind = Is::kSet, .target = builder_.read_register(cursor_, thread_).index};
    cursor_.expect(":=");
    if (cursor_.peek().is("~") || cursor_.peek().is("[")) {
      fail(cursor_.peek(), "the NIC cannot write a register: get into a location, and load that");
    }
    if (at_call()) {
      statement.kind = atomic("CAS", Is::kCompareSwap, "XCHG", Is::kExchange);
      statement.local = local();
      operands(statement, statement.kind == Is::kCompareSwap);
    } else if (at_location()) {
      statement.kind = Is::kLoad;
      statement.local = local();
    } else {
      statement.value = expression();
    }
    return statement;
  }

  Statement to_location() {
    Statement statement{.kind = Is::kStore, .local = local()};
    cursor_.expect(":=");
    const Token& source = cursor_.peek();
    statement.tag = tag();
    if (cursor_.peek().is("~")) {
      statement.kind = Is::kGet;
      statement.remote = remote();
    } else if (at_call()) {
      statement.kind = atomic("RCAS", Is::kRemoteCompareSwap, "RFAA", Is::kRemoteAdd);
      statement.remote = remote();
      operands(statement, statement.kind == Is::kRemoteCompareSwap);
    } else if (statement.tag != model::kNone) {
      fail(source, "only a put, a get or a remote atomic takes a tag");
    } else if (at_location()) {
      statement.kind = Is::kCopy;
      statement.source = local();
    } else {
      statement.value = expression();
    }
    return statement;
  }

  /// Reads the name of one of two atomics, and the opening parenthesis.
  Is atomic(std::string_view first, Is first_kind, std::string_view second, Is second_kind) {
    const Token& name = cursor_.peek();
    if (!cursor_.accept(first) && !cursor_.accept(second)) refuse_call();
    cursor_.expect("(");
    return name.is(first) ? first_kind : second_kind;
  }

  [[noreturn]] void refuse_call() const {
    const Token& name = cursor_.peek();
    if (name.is("CAS") || name.is("XCHG")) fail(name, name.quoted() + " yields to a register");
    if (name.is("RCAS") || name.is("RFAA")) {
      fail(name, name.quoted() + " yields to a location of the thread's node");
    }
    fail(name, "unsupported instruction " + name.quoted());
  }

  void operands(Statement& statement, bool compares) {
    if (compares) {
      cursor_.expect(",");
      statement.expected = expression();
    }
    cursor_.expect(",");
    statement.value = expression();
    cursor_.expect(")");
  }

  [[nodiscard]] bool at_call() const { return cursor_.peek().is_word() && cursor_.peek(1).is("("); }

  [[nodiscard]] bool at_location() const {
    const Token& name = cursor_.peek();
    const bool in_sum = cursor_.peek(1).is("+") || cursor_.peek(1).is("-");
    return name.is_word() && !builder_.find_register(name) &&
           !(in_sum && builder_.find_location(name));
  }

  Location local() {
    const Token& name = cursor_.peek();
    const Location location = builder_.read_location(cursor_);
    const Rank home = builder_.test.script.variables[location].home;
    const Rank node = builder_.test.script.threads[thread_].node;
    if (home != node) {
      fail(name, fmt::format("{} lives on node {} and P{} runs on node {}: another node's memory "
                             "is reached only through the NIC, as ~{}",
                             name.quoted(), home, thread_, node, name.text));
    }
    return location;
  }

  Location remote() {
    cursor_.expect("~");
    return builder_.read_location(cursor_);
  }

  Rank peer() {
    const Token& token = cursor_.peek();
    const Rank node = cursor_.node();
    const Rank last = builder_.test.script.last_node();
    if (node > last) fail(token, fmt::format("there is no node {}: the last is {}", node, last));
    return node;
  }

  std::uint32_t tag() {
    if (!cursor_.accept("[")) return model::kNone;
    const std::uint32_t index = builder_.read_tag(cursor_);
    cursor_.expect("]");
    return index;
  }

  model::Expression expression(
      void (ExpressionReader::*rule)(std::size_t) = &ExpressionReader::comparison) {
    ExpressionReader reader(cursor_, builder_, thread_);
    (reader.*rule)(0);
    return std::move(reader.result);
  }

  Cursor& cursor_;
  TestBuilder& builder_;
  model::ThreadId thread_;
};

}  // namespace

Statement read_rdma_statement(Cursor& cursor, TestBuilder& builder, model::ThreadId thread) {
  return StatementReader(cursor, builder, thread).read();
}

}  // namespace farside::litmus::syntax
