#pragma once

// A table in memory: a header, a link for each bucket, and a circular log of entries.
//
//   entry:  next link (8) | size of value (3) | size of name (1) | key | value | padding to 8
//
// An entry's *name* is its key with a length byte in front, which counts itself too. So two names
// are equal only if the keys have the same length. Once an entry is linked, only its next link
// changes.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "farside/chain/hash_table.hpp"
#include "farside/types.hpp"

namespace farside::chain::offload {

// The header's words. Chains read only the epoch, which has a cache line that seldom changes.
inline constexpr Word kFormatAt = 0;
inline constexpr Word kEpochAt = 8;
inline constexpr Word kHeadAt = 64;
inline constexpr Word kTailAt = 72;
inline constexpr Word kWritersAt = 80;
inline constexpr Word kBucketsAt = 128;

// Within an entry.
inline constexpr Word kValueSizeAt = 8;
inline constexpr Word kNameAt = 11;
inline constexpr Word kKeyAt = 12;

inline constexpr std::size_t kOffsetWidth = 5;
inline constexpr std::size_t kSizeWidth = 3;

/// A link: an entry's offset and size in one word, which one store publishes. Zero is no entry.
struct EntryRef {
  Word offset : 8 * kOffsetWidth;
  Word size : 8 * kSizeWidth;

  static EntryRef to(Word offset, Word size) {
    return std::bit_cast<EntryRef>(offset | size << 8 * kOffsetWidth);
  }
  explicit operator bool() const { return size != 0; }
};

/// The first byte of a search's reply. The value follows kFound. kOvertaken means that the writer
/// reclaimed entries under each walk, and the client should call again.
enum Answer : std::uint8_t { kAbsent, kFound, kOvertaken };

constexpr Word entry_size(std::size_t key_size, std::size_t value_size) {
  return (kKeyAt + key_size + value_size + 7) / 8 * 8;
}

std::string_view key_of(std::span<const std::byte> entry);
std::string_view value_of(std::span<const std::byte> entry);

/// The sizes and offsets that follow from a table's options.
class Layout {
 public:
  /// Throws UsageError for an option that is out of range.
  explicit Layout(const TableOptions& options);

  [[nodiscard]] const TableOptions& options() const { return options_; }
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] Word largest_entry() const {
    return entry_size(options_.max_key, options_.max_value);
  }
  [[nodiscard]] Word log_at() const { return kBucketsAt + sizeof(EntryRef) * options_.buckets; }

  /// Room for live and dead entries, one being moved, and two epochs that chains may still read.
  [[nodiscard]] Word log_size() const {
    return (2 * options_.capacity + largest_entry() + 2 * options_.grace + 7) / 8 * 8;
  }

  /// An entry that starts near the log's end runs past it.
  [[nodiscard]] Word bytes() const { return log_at() + log_size() + largest_entry(); }

  /// The offset of the link to the key's bucket. Throws UsageError if the key is too long.
  [[nodiscard]] Word bucket_of(std::string_view key) const;

  /// Throws UsageError unless `memory` can hold this table, and is marked for no other.
  void check(std::span<const std::byte> memory) const;

  /// The same, and marks it for this one.
  void mark(std::span<std::byte> memory) const;

 private:
  [[nodiscard]] Word format() const;

  TableOptions options_;
};

}  // namespace farside::chain::offload
