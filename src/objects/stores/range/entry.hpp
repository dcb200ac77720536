#pragma once

// Logs and the nodes of trees are entries back to back, with no padding. An entry is its key's
// length (2 bytes), its value's length (4 bytes; all ones for a tombstone), the key and the value.

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "farside/types.hpp"

namespace farside::range {

/// A thread keeps no more than this of a buffer from one call to the next.
inline constexpr std::size_t kMaxBytesKept = std::size_t{8} << 20;

constexpr std::size_t words_for(std::size_t bytes) {
  return (bytes + sizeof(Word) - 1) / sizeof(Word);
}

inline std::span<std::byte> writable(char* bytes, std::size_t count) {
  return std::as_writable_bytes(std::span(bytes, count));
}

template <class T>
T unaligned(const char* at) {
  T value;
  std::memcpy(static_cast<void*>(&value), at, sizeof(T));
  return value;
}

/// As `a.compare(b)`, but inline: most keys differ within a word or two.
inline int compare(std::string_view a, std::string_view b) {
  const std::size_t common = std::min(a.size(), b.size());
  std::size_t at = 0;
  for (; at + sizeof(Word) <= common; at += sizeof(Word)) {
    const auto left = unaligned<Word>(&a[at]);
    const auto right = unaligned<Word>(&b[at]);
    if (left != right) return __builtin_bswap64(left) < __builtin_bswap64(right) ? -1 : 1;
  }
  for (; at < common; ++at) {
    if (a[at] != b[at]) return static_cast<std::uint8_t>(a[at]) - static_cast<std::uint8_t>(b[at]);
  }
  return static_cast<int>(a.size() > common) - static_cast<int>(b.size() > common);
}

inline bool precedes(std::string_view a, std::string_view b) { return compare(a, b) < 0; }

/// The end of a range of keys, or nullopt if the range has no end.
using Bound = std::optional<std::string_view>;

inline bool is_within(std::string_view key, const Bound& before) {
  return !before || precedes(key, *before);
}

/// A view of an encoded entry.
class Entry {
 public:
  static constexpr std::size_t kHeaderBytes = 6;

  explicit Entry(const char* at) : at_(at) {}

  /// Appends an entry to `out`; with no value, a tombstone.
  static void encode(std::string& out, std::string_view key,
                     std::optional<std::string_view> value) {
    const auto key_bytes = static_cast<std::uint16_t>(key.size());
    const auto value_bytes = value ? static_cast<std::uint32_t>(value->size()) : kTombstone;
    const std::size_t start = out.size();
    out.resize(start + kHeaderBytes + key.size() + value.value_or("").size());
    char* const at = &out[start];
    std::memcpy(at, &key_bytes, sizeof(key_bytes));
    std::memcpy(at + sizeof(key_bytes), &value_bytes, sizeof(value_bytes));
    key.copy(at + kHeaderBytes, key.size());
    if (value) value->copy(at + kHeaderBytes + key.size(), value->size());
  }

  [[nodiscard]] bool is_tombstone() const { return value_field() == kTombstone; }
  [[nodiscard]] std::string_view key() const { return {at_ + kHeaderBytes, key_bytes()}; }
  [[nodiscard]] std::string_view value() const {
    return {at_ + kHeaderBytes + key_bytes(), value_bytes()};
  }

  /// Reads only the header, so the rest need not be there yet.
  [[nodiscard]] std::size_t size() const { return kHeaderBytes + key_bytes() + value_bytes(); }
  [[nodiscard]] std::string_view bytes() const { return {at_, size()}; }

 private:
  static constexpr std::uint32_t kTombstone = ~std::uint32_t{0};

  [[nodiscard]] std::size_t key_bytes() const { return unaligned<std::uint16_t>(at_); }
  [[nodiscard]] std::uint32_t value_field() const { return unaligned<std::uint32_t>(at_ + 2); }
  [[nodiscard]] std::size_t value_bytes() const { return is_tombstone() ? 0 : value_field(); }

  const char* at_;
};

/// Walks entries that are in ascending order.
class Cursor {
 public:
  explicit Cursor(std::string_view entries) : rest_(entries) {}

  [[nodiscard]] bool is_done() const { return rest_.empty(); }
  [[nodiscard]] Entry entry() const { return Entry(rest_.data()); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  void next() { rest_.remove_prefix(entry().size()); }

  /// Moves to the first entry that has `key` or a later one.
  void skip_to(std::string_view key) {
    while (!is_done() && precedes(entry().key(), key)) next();
  }

 private:
  std::string_view rest_;
};

}  // namespace farside::range
