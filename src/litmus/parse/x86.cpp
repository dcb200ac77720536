#include <fmt/core.h>

#include "litmus/parse/sections.hpp"
#include "litmus/spelling.hpp"

namespace farside::litmus::syntax {
namespace {

using model::kNone;
using model::Statement;
using Is = Statement::Kind;
using Term = model::Expression::Term;

/// A location, a register or a number.
struct Operand {
  model::Location location = kNone;
  model::Register target = kNone;
  model::Expression value = {};  ///< Of a register or a number.
  std::uint8_t bytes = 0;        ///< Of a register.
};

/// The bytes that `name` moves if it is `stem` with a size suffix, 0 if it has none, else nothing.
std::optional<std::uint8_t> size_of(const Token& name, std::string_view stem) {
  if (!same_word(name.text.substr(0, stem.size()), stem)) return std::nullopt;
  const std::string_view suffix = name.text.substr(stem.size());
  if (suffix.empty()) return 0;
  for (std::size_t part = 0; part < kX86Suffixes.size(); ++part) {
    if (same_word(suffix, kX86Suffixes.substr(part, 1))) return 1U << part;
  }
  return std::nullopt;
}

/// A narrow move loses no value that is a non-negative `int` and fits.
void narrow(TestBuilder& builder, const Token& cause, std::uint8_t bytes) {
  const int whole = builder.test.architecture == Architecture::kX86 ? 4 : 8;
  if (bytes != 0 && bytes < whole) builder.narrow(cause, std::min(bytes * 8, 31), false);
}

Operand read_operand(Cursor& cursor, TestBuilder& builder, model::ThreadId thread) {
  const Token& first = cursor.peek();
  const Token& second = cursor.peek(1);
  const bool is_memory = first.is("(") || first.is("[");
  if (is_memory ? second.is("%") || builder.find_register(second) : second.is("(")) {
    fail(first, "addressing through a register is not supported: name the location");
  }
  if (is_memory) {
    cursor.take();
    const model::Location location = builder.read_location(cursor);
    cursor.expect(first.is("(") ? ")" : "]");
    return {.location = location};
  }
  if (cursor.accept("$") || first.is_number() || first.is("-")) {
    return {.value = {{{Term::Kind::kNumber, builder.read_value(cursor)}}}};
  }
  const auto [index, bytes] = builder.read_register(cursor, thread);
  narrow(builder, first.is("%") ? second : first, bytes);
  return {.target = index, .value = {{{Term::Kind::kRegister, index}}}, .bytes = bytes};
}

void note_access(Test& test, const Token& at, model::Location location, std::uint8_t bytes) {
  if (location == kNone || bytes == 0) return;
  test.location_bytes.resize(test.location_names.size());
  std::uint8_t& known = test.location_bytes[location];
  if (known != 0 && known != bytes) {
    fail(at, fmt::format("mixed-size accesses are not supported: '{}' has {} bytes here and {} "
                         "elsewhere",
                         test.location_names[location], bytes, known));
  }
  known = bytes;
}

Statement move_of(const Token& name, const Operand& to, const Operand& from) {
  if (to.target != kNone) {
    const Is kind = from.location == kNone ? Is::kSet : Is::kLoad;
    return {.kind = kind, .target = to.target, .local = from.location, .value = from.value};
  }
  if (to.location == kNone) {
    fail(name, "a move cannot write to a number: X86 has the destination first, X86_64 last");
  }
  if (from.location != kNone) fail(name, "a move cannot go from memory to memory");
  return {.kind = Is::kStore, .local = to.location, .value = from.value};
}

Statement exchange_of(const Token& name, const Operand& one, const Operand& other) {
  const Operand& memory = one.location != kNone ? one : other;
  const Operand& held = one.location != kNone ? other : one;
  if (memory.location == kNone || held.target == kNone) {
    fail(name, name.quoted() + " is supported only between a register and a location");
  }
  return {
      .kind = Is::kExchange, .target = held.target, .local = memory.location, .value = held.value};
}

}  // namespace

Statement read_x86_statement(Cursor& cursor, TestBuilder& builder, model::ThreadId thread) {
  const bool locked = cursor.accept("lock");
  if (locked) cursor.accept(";");
  const Token& name = cursor.word("an instruction");
  if (cursor.peek().is(":")) fail(name, "unsupported label " + name.quoted());
  const auto exchange = size_of(name, "xchg");
  const auto size = exchange ? exchange : size_of(name, "mov");
  if (!size && !name.is("mfence")) {
    fail(name, "unsupported instruction " + name.quoted() + ": only mov, xchg and mfence are read");
  }
  if (locked && !exchange) fail(name, name.quoted() + " cannot take the prefix 'lock'");
  if (!size) return {.kind = Is::kMemoryFence};

  narrow(builder, name, *size);
  Operand to = read_operand(cursor, builder, thread);
  cursor.expect(",");
  Operand from = read_operand(cursor, builder, thread);
  if (builder.test.architecture == Architecture::kX86Long) std::swap(to, from);
  Statement statement = exchange ? exchange_of(name, to, from) : move_of(name, to, from);
  note_access(builder.test, name, statement.local,
              *size != 0 ? *size : std::max(to.bytes, from.bytes));
  return statement;
}

}  // namespace farside::litmus::syntax
