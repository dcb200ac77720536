#include "chain/offload/layout.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace farside::chain::offload {
namespace {

void check_option(std::string_view name, Word value, Word least, Word most) {
  if (value >= least && value <= most) return;
  throw UsageError(
      fmt::format("a table's {} must be from {} to {}, not {}", name, least, most, value));
}

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::string_view key_of(std::span<const std::byte> entry) {
  return text_of(entry).substr(kKeyAt, std::to_integer<std::size_t>(entry[kNameAt]) - 1);
}

std::string_view value_of(std::span<const std::byte> entry) {
  std::size_t size = 0;
  std::memcpy(&size, &entry[kValueSizeAt], kSizeWidth);
  return text_of(entry).substr(kKeyAt + key_of(entry).size(), size);
}

Layout::Layout(const TableOptions& options) : options_(options) {
  check_option("buckets", options.buckets, 1, Word{1} << 28);
  check_option("max_key", options.max_key, 1, 250);
  check_option("max_value", options.max_value, 0, Word{1} << 20);
  check_option("capacity", options.capacity, largest_entry(), Word{1} << 38);
  check_option("grace", options.grace, 0, Word{1} << 30);
  if (options.grace == 0) options_.grace = std::max(Word{1} << 20, 64 * largest_entry());
}

std::string Layout::describe() const {
  return fmt::format("buckets={}, capacity={}, max_key={}, max_value={}, grace={}",
                     options_.buckets, options_.capacity, options_.max_key, options_.max_value,
                     options_.grace);
}

Word Layout::bucket_of(std::string_view key) const {
  if (key.size() > options_.max_key) {
    throw UsageError(
        fmt::format("a key has {} bytes, and max_key is {}", key.size(), options_.max_key));
  }
  return kBucketsAt + sizeof(EntryRef) * (XXH3_64bits(key.data(), key.size()) % options_.buckets);
}

Word Layout::format() const {
  const std::string text = describe();
  return XXH3_64bits(text.data(), text.size()) | 1;
}

void Layout::check(std::span<const std::byte> memory) const {
  if (memory.size() < bytes()) {
    throw UsageError(fmt::format("a table with {} needs {} bytes, and its memory has {}",
                                 describe(), bytes(), memory.size()));
  }
  if (reinterpret_cast<std::uintptr_t>(memory.data()) % sizeof(Word) != 0) {
    throw UsageError("a table's memory must start at a multiple of 8");
  }
  const Word found =
      __atomic_load_n(reinterpret_cast<const Word*>(&memory[kFormatAt]), __ATOMIC_ACQUIRE);
  if (found != 0 && found != format()) {
    throw UsageError(fmt::format("the memory is neither zeroed nor a table with {}", describe()));
  }
}

void Layout::mark(std::span<std::byte> memory) const {
  check(memory);
  __sync_val_compare_and_swap(reinterpret_cast<Word*>(&memory[kFormatAt]), 0, format());
  check(memory);  // another process may have marked it meanwhile
}

}  // namespace farside::chain::offload
