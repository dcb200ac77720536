#include "chain/compile/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace farside::chain::compiler {
namespace {

using Kind = source::Storage::Kind;

constexpr std::size_t kSmall = 64;
constexpr std::size_t kMaxZeros = 1 << 20;

}  // namespace

Layout::Layout(const source::Tree& tree, Compiled& out)
    : tree_(tree), out_(out), addresses_(tree.storages.size()) {
  out.image.keys.push_back({.is_writable = true});  // kOwnKey; its size is set after encoding
  std::vector<source::StorageId> arguments;
  std::vector<source::StorageId> variables;
  std::vector<source::StorageId> small;
  std::vector<source::StorageId> large;
  std::size_t variable_bytes = 0;
  for (source::StorageId id = 0; id < tree.storages.size(); ++id) {
    const source::Storage& one = storage(id);
    if (one.is_memory()) {
      const bool is_writable = one.kind == Kind::kWritableMemory;
      keys_[id] = static_cast<std::uint32_t>(out.image.keys.size());
      out.image.keys.push_back({.slot = out.image.slots.size(), .is_writable = is_writable});
      out.image.slots.push_back({one.name, is_writable});
    } else if (one.kind == Kind::kArgument) {
      arguments.push_back(id);
    } else if (one.kind == Kind::kVariable) {
      variables.push_back(id);
      variable_bytes += (one.size + sizeof(Word) - 1) / sizeof(Word) * sizeof(Word);
    } else {
      (one.size <= kSmall ? small : large).push_back(id);
    }
  }
  std::ranges::stable_sort(variables, std::greater(), [&](auto id) { return storage(id).size; });

  allocate(kSink.size, 1, "sink");
  place(large, sizeof(Word));
  zeros_ = allocate(std::min(variable_bytes, kMaxZeros), sizeof(Word), "zeros");
  variables_ = place(variables, sizeof(Word));
  arguments_ = place(arguments, 1);
  place(small, sizeof(Word));
}

const source::Storage& Layout::storage(source::StorageId id) const { return tree_.storages[id]; }

Span Layout::span_of(const source::Field& field) const {
  return {addresses_[field.storage] + field.offset, field.width};
}

std::uint32_t Layout::key_of(source::StorageId id) {
  std::vector<Image::Key>& keys = out_.image.keys;
  const auto [known, is_new] = keys_.try_emplace(id, keys.size());
  if (!is_new) return known->second;
  if (keys.size() == Image::kMaxKeys) {
    throw CompileError(fmt::format(
        "a chain has keys for at most {} memories and buffers with run-time offsets or lengths",
        Image::kMaxKeys - 1));
  }
  const Kind kind = storage(id).kind;
  keys.push_back({.offset = addresses_[id],
                  .size = storage(id).size,
                  .is_writable = kind == Kind::kVariable || kind == Kind::kTemporary});
  return known->second;
}

Span Layout::span_of_key(std::uint32_t key) const {
  return {out_.image.keys[key].offset, out_.image.keys[key].size};
}

Address Layout::jump_counter_of(std::size_t queue) {
  const auto [known, is_new] = jump_counters_.try_emplace(queue);
  if (is_new) known->second = new_word("counters");
  return known->second;
}

Address Layout::new_word(const std::string& name) {
  return allocate(sizeof(Word), sizeof(Word), name).address;
}

Address Layout::new_constant(std::uint8_t value) {
  const Address address = allocate(1, 1, "constants").address;
  out_.image.memory[address] = std::byte{value};
  return address;
}

Address Layout::new_request() { return next_request_ += kMaxRequestSize; }

Span Layout::allocate(std::size_t size, std::size_t alignment, const std::string& name) {
  std::vector<std::byte>& memory = out_.image.memory;
  const Span span{(memory.size() + alignment - 1) / alignment * alignment, size};
  memory.resize(span.end());
  std::vector<DebugInfo::Symbol>& symbols = out_.debug.symbols;
  if (!symbols.empty() && symbols.back().name == name) {
    symbols.back().size = span.end() - symbols.back().offset;
  } else if (size > 0) {
    symbols.push_back({span.address, size, name});
  }
  return span;
}

Span Layout::place(const std::vector<source::StorageId>& ids, std::size_t alignment) {
  std::vector<std::byte>& memory = out_.image.memory;
  const Address start = memory.size();
  for (const source::StorageId id : ids) {
    const source::Storage& one = storage(id);
    const std::string name = one.name.empty() ? fmt::format("t{}", id) : one.name;
    addresses_[id] = allocate(one.size, alignment, name).address;
    std::ranges::copy(one.bytes, &memory[addresses_[id]]);
  }
  return {start, memory.size() - start};
}

}  // namespace farside::chain::compiler
