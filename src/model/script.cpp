#include "model/script.hpp"

namespace farside::model {
namespace {

using TermKind = Expression::Term::Kind;

/// Evaluates the operand that ends just before `end`, and moves `end` to its start.
Word operand(const Expression::Term*& end, std::span<const Word> registers) {
  const Expression::Term& term = *--end;
  if (term.kind == TermKind::kNumber) return term.value;
  if (term.kind == TermKind::kRegister) return registers[term.value];
  const Word right = operand(end, registers);
  return combine(term.kind, operand(end, registers), right);
}

}  // namespace

Word combine(TermKind kind, Word left, Word right) {
  const auto order = static_cast<std::int64_t>(left) <=> static_cast<std::int64_t>(right);
  switch (kind) {
    case TermKind::kAdd:
      return left + right;
    case TermKind::kSubtract:
      return left - right;
    case TermKind::kNotEqual:
      return static_cast<Word>(std::is_neq(order));
    case TermKind::kLess:
      return static_cast<Word>(std::is_lt(order));
    case TermKind::kLessOrEqual:
      return static_cast<Word>(std::is_lteq(order));
    case TermKind::kGreater:
      return static_cast<Word>(std::is_gt(order));
    case TermKind::kGreaterOrEqual:
      return static_cast<Word>(std::is_gteq(order));
    default:
      return static_cast<Word>(std::is_eq(order));
  }
}

Word Expression::evaluate(std::span<const Word> registers) const {
  const Term* end = terms.data() + terms.size();
  return terms.empty() ? 0 : operand(end, registers);
}

std::size_t skip_branch(std::span<const Statement> statements, std::size_t opening) {
  int depth = 0;
  for (std::size_t index = opening + 1;; ++index) {
    const Statement::Kind kind = statements[index].kind;
    const bool closes = kind == Statement::Kind::kEndIf;
    if (depth == 0 && (closes || kind == Statement::Kind::kElse)) return index + 1;
    depth += static_cast<int>(kind == Statement::Kind::kIf) - static_cast<int>(closes);
  }
}

}  // namespace farside::model
