#include "litmus/parse/parse.hpp"
#include "litmus/parse/sections.hpp"
#include "litmus/spelling.hpp"

namespace farside::litmus::syntax {
namespace {

using Term = model::Expression::Term;

class ExpressionReader {
 public:
  ExpressionReader(Cursor& cursor, Draft& draft, model::ThreadId thread)
      : cursor_(cursor), draft_(draft), thread_(thread) {}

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
      emit({Term::Kind::kNumber, draft_.read_value(cursor_)});
    } else if (cursor_.accept("-")) {
      emit({Term::Kind::kNumber, 0});
      operand(depth + 1);
      emit({Term::Kind::kSubtract});
    } else if (draft_.find_register(token)) {
      emit({Term::Kind::kRegister, draft_.read_register(cursor_, thread_).index});
    } else if (draft_.find_location(token)) {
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
  Draft& draft_;
  model::ThreadId thread_;
};

}  // namespace

std::optional<Term::Kind> read_comparison(Cursor& cursor) {
  if (cursor.accept("=")) return Term::Kind::kEqual;
  for (const auto& [spelling, kind] : kOperators) {
    if (kind >= Term::Kind::kEqual && cursor.accept(spelling)) return kind;
  }
  return std::nullopt;
}

model::Expression read_expression(Cursor& cursor, Draft& draft, model::ThreadId thread) {
  ExpressionReader reader(cursor, draft, thread);
  reader.comparison(0);
  return std::move(reader.result);
}

model::Expression read_sum(Cursor& cursor, Draft& draft, model::ThreadId thread) {
  ExpressionReader reader(cursor, draft, thread);
  reader.sum(0);
  return std::move(reader.result);
}

}  // namespace farside::litmus::syntax
