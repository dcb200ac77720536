#include "chain/source/expression.hpp"

#include <fmt/format.h>

#include <utility>

#include "farside/chain/builder.hpp"
#include "farside/error.hpp"

namespace farside::chain {
namespace {

using source::Expression;
using source::Handle;
using Kind = Expression::Kind;

Handle make(Expression expression) {
  for (const Handle& operand : {expression.first, expression.second}) {
    if (operand == nullptr) continue;
    expression.terms += operand->terms;
    if (operand->builder == 0) continue;
    if (expression.builder != 0 && expression.builder != operand->builder) {
      throw UsageError("an expression mixes values of two builders");
    }
    expression.builder = operand->builder;
  }
  if (expression.terms > kMaxTerms) {
    throw UsageError(fmt::format(
        "an expression has more than {} terms; keep a part of it with `let`", kMaxTerms));
  }
  return std::make_shared<const Expression>(std::move(expression));
}

Handle constant(Word number) { return make({.number = number}); }

Handle sum(const Handle& left, const Handle& right) {
  if (left->is_constant() && right->is_constant()) return constant(left->number + right->number);
  return make({.kind = Kind::kSum, .first = left, .second = right});
}

/// Like `sum`, but for an offset, whose width does not matter.
Handle moved(const Handle& start, const Handle& by) {
  if (start->is_constant() && start->number == 0) return by;
  if (by->is_constant() && by->number == 0) return start;
  return sum(start, by);
}

void check_fit(Word offset, Word length, std::optional<std::size_t> size) {
  if (size && (length > *size || offset > *size - length)) {
    throw RangeError(
        fmt::format("{} bytes at offset {} do not fit in {} bytes", length, offset, *size));
  }
}

Handle part_of(const Expression& range, const Handle& offset, const Handle& length) {
  if (length->is_constant() && (length->number == 0 || length->number > kMaxLength)) {
    throw UsageError(fmt::format("a range has 1 to {} bytes, not {}", kMaxLength, length->number));
  }
  check_fit(offset->is_constant() ? offset->number : 0, length->is_constant() ? length->number : 0,
            range.width());
  return make({.kind = Kind::kRange,
               .storage = range.storage,
               .first = moved(range.first, offset),
               .second = length,
               .builder = range.builder});
}

Handle field_of(const Handle& value, std::size_t offset, std::size_t width) {
  source::check_word_width(width);
  check_fit(offset, width, value->width());
  if (value->kind == Kind::kRange) return part_of(*value, constant(offset), constant(width));
  const bool is_field = value->kind == Kind::kField;
  return make({.kind = Kind::kField,
               .number = offset + (is_field ? value->number : 0),
               .first = is_field ? value->first : value,
               .second = constant(width)});
}

}  // namespace

namespace source {

std::optional<std::size_t> Expression::width() const {
  if (kind == Kind::kConstant || kind == Kind::kSum) return sizeof(Word);
  if (second == nullptr || !second->is_constant()) return std::nullopt;
  return second->number;
}

Handle whole(std::uint64_t builder, StorageId storage, std::size_t size) {
  return make({.kind = Kind::kRange,
               .storage = storage,
               .first = constant(0),
               .second = size == 0 ? nullptr : constant(size),
               .builder = builder});
}

void check_word_width(std::size_t width) {
  if (width == 0 || width > sizeof(Word)) {
    throw UsageError(fmt::format("a word has 1 to 8 bytes, not {}", width));
  }
}

}  // namespace source

Value::Value(Word constant) : expression_(make({.number = constant})) {}

Value Value::field(std::size_t offset, std::size_t width) const {
  return Value(field_of(expression_, offset, width));
}

Slot Slot::field(std::size_t offset, std::size_t width) const {
  return Slot(field_of(expression(), offset, width));
}

Slot Bytes::word(const Value& offset, std::size_t width) const {
  source::check_word_width(width);
  return Slot(part_of(*expression_, offset.expression(), constant(width)));
}

Bytes Bytes::bytes(const Value& offset, const Value& length) const {
  return Bytes(part_of(*expression_, offset.expression(), length.expression()));
}

Value operator+(const Value& left, const Value& right) {
  return Value(sum(left.expression(), right.expression()));
}

Value operator-(const Value& left, Word right) { return left + (Word{0} - right); }

Condition operator==(const Value& left, const Value& right) {
  return {left.expression(), right.expression()};
}

Condition operator==(const Bytes& left, const Bytes& right) {
  const auto width = left.expression()->width();
  const auto other = right.expression()->width();
  if (!width || !other) throw UsageError("a key must have a constant length");
  if (width != other) {
    throw UsageError(fmt::format("keys of {} and {} bytes cannot be compared", *width, *other));
  }
  if (*width > kMaxKey) {
    throw UsageError(fmt::format("a key has at most {} bytes, not {}", kMaxKey, *width));
  }
  return {left.expression(), right.expression()};
}

Condition operator!=(const Value& left, const Value& right) { return !(left == right); }
Condition operator!=(const Bytes& left, const Bytes& right) { return !(left == right); }

Condition operator!(Condition condition) {
  condition.wants_equal = !condition.wants_equal;
  return condition;
}

}  // namespace farside::chain
