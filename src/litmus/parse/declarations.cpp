#include <fmt/core.h>

#include <array>

#include "litmus/parse/sections.hpp"

namespace farside::litmus::syntax {
namespace {

struct Type {
  std::string_view name;
  int bits;
  bool is_signed;
};

constexpr std::array<Type, 12> kTypes = {{
    {"uint64_t", 64, false},
    {"int64_t", 64, true},
    {"long", 64, true},
    {"uint32_t", 32, false},
    {"int32_t", 32, true},
    {"int", 32, true},
    {"uint16_t", 16, false},
    {"int16_t", 16, true},
    {"short", 16, true},
    {"uint8_t", 8, false},
    {"int8_t", 8, true},
    {"char", 8, true},
}};

void read_type(Cursor& cursor, TestBuilder& builder) {
  const Token& name = cursor.peek();
  const Token& next = cursor.peek(1);
  if (name.is("*") || next.is("*")) fail(name, "pointers are not supported");
  if (!name.is_word() || !(next.is_word() || next.is_number() || next.is("["))) return;
  const auto* type = std::ranges::find_if(kTypes, [&](const Type& t) { return name.is(t.name); });
  if (type == kTypes.end()) fail(name, "unsupported type " + name.quoted());
  builder.narrow(cursor.take(), type->bits, type->is_signed);
}

Item read_rdma_location(Cursor& cursor, TestBuilder& builder) {
  const bool bracketed = cursor.accept("[");
  const Token& name = cursor.word("a location, a register or '}'");
  if (builder.find_location(name)) fail(name, name.quoted() + " is declared twice");
  const model::Location location = builder.add_location(name, 0);
  if (bracketed) cursor.expect("]");
  if (!cursor.accept("@")) {
    fail(name, fmt::format("{} has no home node: write {}@NODE", name.quoted(), name.text));
  }
  builder.test.script.variables[location].home = cursor.node();
  return {.index = location};
}

Item read_declared(Cursor& cursor, TestBuilder& builder) {
  if (!builder.is_rdma()) return read_item(cursor, builder);
  if (!cursor.peek(1).is(":")) return read_rdma_location(cursor, builder);
  const model::ThreadId thread = read_thread_prefix(cursor, builder);
  return {thread, builder.read_register(cursor, thread).index};
}

}  // namespace

void read_declarations(Cursor& cursor, TestBuilder& builder) {
  model::Script& script = builder.test.script;
  std::set<Item> given;
  cursor.expect("{");
  while (!cursor.accept("}")) {
    if (cursor.accept(";")) continue;
    read_type(cursor, builder);
    const Token& start = cursor.peek();
    const Item item = read_declared(cursor, builder);
    const bool is_location = item.thread == model::kNone;
    if (cursor.peek().is("[")) fail(cursor.peek(), "arrays are not supported");
    if (cursor.accept("=")) {
      if (!given.insert(item).second) {
        fail(start, (is_location ? start.quoted() : "this register") + " is given a value twice");
      }
      (is_location ? script.variables[item.index].initial
                   : script.threads[item.thread].registers[item.index]) =
          builder.read_value(cursor);
    }
    if (!cursor.peek().is("}")) cursor.expect(";");
  }
}

}  // namespace farside::litmus::syntax
