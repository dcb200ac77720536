#include "chain/source/flatten.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace farside::chain::source {
namespace {

using Kind = Expression::Kind;

constexpr std::size_t kWord = sizeof(Word);
constexpr std::size_t kLengthWidth = 3;

Range range_of(const Field& field) { return {field.storage, field.offset, field.width}; }

bool are_known_to_overlap(const Range& one, const Range& other) {
  const Word* start = std::get_if<Word>(&one.offset);
  const Word* other_start = std::get_if<Word>(&other.offset);
  const Word* length = std::get_if<Word>(&one.length);
  return one.storage == other.storage && start != nullptr && other_start != nullptr &&
         length != nullptr && std::min(*start - *other_start, *other_start - *start) < *length;
}

}  // namespace

bool Flattener::is_fixed(const Range& range) const {
  return !tree_.storage(range.storage).is_memory() && std::holds_alternative<Word>(range.offset) &&
         std::holds_alternative<Word>(range.length);
}

bool Flattener::is_constant(const Field& field) const {
  return tree_.storage(field.storage).kind == Storage::Kind::kConstant;
}

Range Flattener::range(StorageId storage, const Operand& offset, const Operand& length) {
  const Range range{storage, offset, length};
  if (is_fixed(range)) {
    const std::size_t size = tree_.storage(storage).size;
    const Word start = std::get<Word>(offset);
    const Word bytes = std::get<Word>(length);
    if (start > size || bytes > size - start) {
      tree_.fail(fmt::format("{} bytes at offset {} do not fit in {} bytes", bytes, start, size));
    }
  }
  return range;
}

Range Flattener::destination(const Expression& to, const Operand& length) {
  const Storage& storage = tree_.storage(to.storage);
  if (storage.kind == Storage::Kind::kConstant) tree_.fail("a constant cannot be changed");
  if (storage.kind == Storage::Kind::kArgument || storage.kind == Storage::Kind::kReadOnlyMemory) {
    tree_.fail(fmt::format("the {} '{}' is read-only", storage.is_memory() ? "memory" : "argument",
                           storage.name));
  }
  return range(to.storage, operand(*to.first), length);
}

Range Flattener::locate(const Expression& expression) {
  if (expression.kind != Kind::kRange) return range_of(field(expression, *expression.width()));
  const Operand offset = operand(*expression.first);
  return range(expression.storage, offset, length(*expression.second));
}

// A temporary's other bytes are never written, so they extend the value with zeros.
Field Flattener::into_temporary(const Range& from, std::size_t width) {
  const std::size_t size = std::max<std::size_t>(width, std::get<Word>(from.length));
  const StorageId temporary = tree_.hidden(Storage::Kind::kTemporary, size).storage;
  tree_.emit(Copy{{temporary, Word{0}, from.length}, from});
  return {temporary, 0, width};
}

Field Flattener::field(const Expression& value, std::size_t width) {
  if (value.is_constant()) return tree_.constant(bytes_of(value.number, width));
  Range place;
  if (value.kind == Kind::kRange) {
    place = locate(value);
  } else if (value.kind == Kind::kField) {
    place = {field(*value.first, kWord).storage, value.number, value.second->number};
  } else {
    Terms terms;
    gather(value, terms);
    place = range_of(total(std::move(terms)));
  }
  if (!is_fixed(place) || *value.width() < width) return into_temporary(place, width);
  return {place.storage, std::get<Word>(place.offset), width};
}

Operand Flattener::operand(const Expression& value) {
  if (value.is_constant()) return value.number;
  return field(value, *value.width());
}

Operand Flattener::length(const Expression& value) {
  if (value.is_constant()) return value.number;
  const Field all = field(value, *value.width());
  if (all.width <= kLengthWidth) return all;
  // A request has no room for the high bytes. Using them as an offset into a constant of one byte
  // makes the call fault unless they are zero.
  const Field high{all.storage, all.offset + kLengthWidth, all.width - kLengthWidth};
  into_temporary({tree_.constant({std::byte{0}}).storage, high, Word{1}}, 1);
  return Field{all.storage, all.offset, kLengthWidth};
}

void Flattener::gather(const Expression& value, Terms& terms) {
  if (value.kind == Kind::kSum) {
    gather(*value.first, terms);
    gather(*value.second, terms);
  } else if (value.is_constant()) {
    terms.constant += value.number;
  } else {
    terms.fields.push_back(field(value, *value.width()));
  }
}

Field Flattener::total(Terms terms) {
  const Field sum = tree_.hidden(Storage::Kind::kTemporary, kWord);
  total_in(sum.storage, std::move(terms));
  return sum;
}

// Sums the terms in `to`. At most one term may lie in `to`, and then it must be all of `to`.
void Flattener::total_in(StorageId to, Terms terms) {
  const Field sum{to, 0, kWord};
  if (std::erase(terms.fields, sum) == 0) {
    // Adding a constant is cheaper than adding a field, so start from a field if one is wide
    // enough.
    const auto wide = std::ranges::find(terms.fields, kWord, &Field::width);
    if (wide == terms.fields.end()) {
      const Field start = tree_.constant(bytes_of(std::exchange(terms.constant, 0), kWord));
      tree_.emit(Copy{range_of(sum), range_of(start)});
    } else {
      tree_.emit(Copy{range_of(sum), range_of(*wide)});
      terms.fields.erase(wide);
    }
  }
  for (const Field& addend : terms.fields) tree_.emit(Add{to, addend});
  if (terms.constant != 0) tree_.emit(Add{to, terms.constant});
}

void Flattener::assign(const Expression& slot, const Expression& value) {
  const std::size_t width = *slot.width();
  const Range to = destination(slot, width);
  Range from;
  if (value.kind == Kind::kSum && is_fixed(to) && width == kWord &&
      tree_.storage(to.storage).size == kWord) {
    Terms terms;
    gather(value, terms);
    const auto inside = std::ranges::count(terms.fields, to.storage, &Field::storage);
    const auto same = std::ranges::count(terms.fields, Field{to.storage, 0, kWord});
    if (inside == same && same <= 1) return total_in(to.storage, std::move(terms));
    from = range_of(total(std::move(terms)));
  } else if (value.kind == Kind::kRange && value.width() == width) {
    from = locate(value);
  } else {
    from = range_of(field(value, width));
  }
  const bool may_overlap = from.storage == to.storage || (tree_.storage(from.storage).is_memory() &&
                                                          tree_.storage(to.storage).is_memory());
  if (may_overlap) from = range_of(into_temporary(from, width));
  tree_.emit(Copy{to, from});
}

void Flattener::copy(const Expression& to, const Expression& from) {
  if (to.width() && from.width() && to.width() != from.width()) {
    tree_.fail(fmt::format("{} bytes cannot be copied to {}", *from.width(), *to.width()));
  }
  const Range source = locate(from);
  const Range target = destination(to, source.length);
  if (are_known_to_overlap(source, target)) tree_.fail("the ranges of a copy overlap");
  tree_.emit(Copy{target, source});
}

If Flattener::compare(const Expression& left, const Expression& right) {
  const auto needed = [](const Expression& side) {
    if (!side.is_constant()) return *side.width();
    std::size_t width = 1;
    while (!fits(side.number, width)) ++width;
    return width;
  };
  const std::size_t width = std::max(needed(left), needed(right));
  If branch{field(left, width), field(right, width), {}, {}};
  if (is_constant(branch.left)) std::swap(branch.left, branch.right);
  if (is_constant(branch.left)) branch.left = into_temporary(range_of(branch.left), width);
  return branch;
}

}  // namespace farside::chain::source
