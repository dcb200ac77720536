// Each bucket of the index also holds a checksum of each small record that its slots name, and a
// copy of the first few, so that one get can fetch a value. As in Pilaf (Mitchell et al., 2013),
// the words of that get may be torn, and the checksum tells. It covers the slot's versioned value
// too, so it proves that some words are the record which that value names, wherever they came from.
//
// Checksums and copies are only hints, which nobody owns. A writer may die in the middle of one, or
// put it long after it is out of date. A reader then goes to the record itself.

#pragma once

#include <array>
#include <span>
#include <string_view>

#include "farside/objects/kv_store.hpp"
#include "objects/stores/kv/records.hpp"

namespace farside::kv {

/// Where the parts of a bucket lie, in words: the header, the slots, a salt, and a *cell* for each
/// slot. A cell is a checksum, followed by a copy of the record if the slot is one of the first.
class BucketFormat {
 public:
  static constexpr std::size_t kHeader = 0;
  static constexpr std::size_t kSalt = 1 + kBucketSlots;
  static constexpr std::size_t kCopies = 4;  ///< Enough for 9 of 10 entries in a full index.
  static constexpr std::size_t kMaxCopyWords = 1 + KvStore::kMaxInlineBytes / sizeof(Word);
  static constexpr std::size_t kMaxWords = kSalt + 1 + kBucketSlots + kCopies * kMaxCopyWords;

  explicit BucketFormat(std::size_t inline_bytes)
      : copy_words_(inline_bytes == 0 ? 0 : 1 + divide_up(inline_bytes, sizeof(Word))) {}

  [[nodiscard]] std::size_t words() const { return copy_words_ == 0 ? kSalt : cell(kBucketSlots); }
  [[nodiscard]] static std::size_t slot(std::size_t index) { return 1 + index; }
  [[nodiscard]] std::size_t cell(std::size_t index) const {
    return kSalt + 1 + index + std::min(index, kCopies) * copy_words_;
  }

  /// The longest record that is small.
  [[nodiscard]] std::size_t copy_words() const { return copy_words_; }

  /// How many words of its record a slot's checksum covers, or 0 if the record is too long for one.
  [[nodiscard]] std::size_t checked_words(Word slot) const {
    const std::size_t words = SlotFormat::granules_to_fetch(slot) * kGranuleWords;
    return words <= copy_words_ + 1 ? std::min(words, copy_words_) : 0;
  }

 private:
  std::size_t copy_words_;
};

/// One slot, and what a search saw of it.
struct SlotView {
  std::size_t bucket = 0;
  std::size_t index = 0;  ///< In the bucket.
  Word seen = 0;
  Word salt = 0;  ///< The bucket's.
};

/// The buckets of one host. Only compare-swaps write to their headers and slots.
class Index {
 public:
  /// `secret` becomes the salt of buckets that have none. It keeps whoever chooses the values from
  /// choosing two whose mixture has the right checksum.
  Index(Node& node, RemoteSpan<Word> memory, BucketFormat format, Word secret)
      : node_(node),
        memory_(memory),
        format_(format),
        size_(memory.size() / format.words()),
        secret_(secret) {}

  [[nodiscard]] Rank host() const { return memory_.rank(); }
  [[nodiscard]] const BucketFormat& format() const { return format_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// The bucket `distance` after `home`, in a cycle.
  [[nodiscard]] std::size_t after(std::size_t home, std::size_t distance) const {
    return home + distance < size_ ? home + distance : home + distance - size_;
  }
  [[nodiscard]] RemoteSpan<Word> buckets(std::size_t first, std::size_t count = 1) const {
    return memory_.subspan(first * format_.words(), count * format_.words());
  }
  [[nodiscard]] SlotRead slot(const SlotView& view) const {
    return {buckets(view.bucket)[BucketFormat::slot(view.index)], view.seen};
  }

  /// True if `cell` is the checksum for `slot`, and then its record. It overwrites the checksum.
  [[nodiscard]] static bool validate(std::span<Word> cell, Word slot, Word salt);

  /// Posts the cell for the value `slot` of that slot, if the record is small and in one extent.
  /// The slot must never have that value with another record.
  void put_cell(const SlotView& view, Word slot, std::string_view key, std::string_view value);

 private:
  Node& node_;
  RemoteSpan<Word> memory_;
  BucketFormat format_;
  std::size_t size_;
  Word secret_;
};

}  // namespace farside::kv
