// The formats of a KvStore's headers, slots and records. All zeroes is an empty shard.

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include "farside/types.hpp"
#include "objects/memory/allocator/bitmap.hpp"

namespace farside::kv {

constexpr std::size_t divide_up(std::size_t n, std::size_t unit) { return (n + unit - 1) / unit; }

/// The memory for records is handed out in granules.
inline constexpr std::size_t kGranuleWords = 2;
inline constexpr std::size_t kGranuleBytes = kGranuleWords * sizeof(Word);

using allocator::Extent;

constexpr std::size_t words_in(Extent extent) { return extent.granules * kGranuleWords; }

/// A record is this word, the key and the value. It lies in one extent if it can. Otherwise it runs
/// through several, and all but the first are listed after this word. The list ends as soon as the
/// extents so far have room for it all.
struct RecordHead {
  Word key_bytes : 16;
  Word value_bytes : 25;
  Word first_granules : 23;

  [[nodiscard]] std::size_t words_to_key() const { return 1 + divide_up(key_bytes, sizeof(Word)); }
  [[nodiscard]] std::size_t words() const {
    return 1 + divide_up(std::size_t{key_bytes} + value_bytes, sizeof(Word));
  }
};

/// The first word of a bucket. A key's home is the bucket that it hashes to.
struct BucketHeader {
  Word reach : 8;         ///< How many buckets further on this home's keys may lie.
  Word insert_slot : 16;  ///< The only slot that may take a new key, counted from the home.
  Word version : 40;
};

inline constexpr std::size_t kBucketSlots = 7;

/// A slot is, from its lowest bit: a class of the record's size, which is 0 if there is none; a
/// tag; the record's first granule; and in all bits that are left, a version that counts changes.
/// The version has 30 bits by default, and one less for each doubling of `bytes_per_host`. A call
/// is misled only if, between two of its steps, the slot comes back to the very same value.
class SlotFormat {
 public:
  /// A tag is a fingerprint of the key, plus this bit if the slot is not in the key's home.
  static constexpr Word kDisplaced = 0x80;
  static constexpr unsigned kFingerprintBits = 7;

  /// How many granules a reader fetches before it knows a record's size.
  static constexpr std::array<std::uint32_t, 16> kClasses = {0, 1,  2,  3,  4,  5,  6,  7,
                                                             8, 12, 18, 24, 36, 66, 96, 132};

  explicit SlotFormat(std::size_t granules)
      : granules_(granules), below_version_((std::bit_ceil(granules) << kStartShift) - 1) {}

  static bool is_empty(Word slot) { return (slot & kClassMask) == 0; }
  static Word tag(Word slot) { return (slot >> kTagShift) & kTagMask; }

  /// Up to 8, this is the size of the record's first extent.
  static std::size_t granules_to_fetch(Word slot) { return kClasses[slot & kClassMask]; }

  /// Where the record starts, and what to fetch first. That may pass its end, but not the region's.
  [[nodiscard]] Extent prefix(Word slot) const {
    const std::size_t start = (slot & below_version_) >> kStartShift;
    const std::size_t size = std::min(granules_to_fetch(slot), granules_ - start);
    return {static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(size)};
  }

  // These return the next version of `slot`.

  [[nodiscard]] Word emptied(Word slot) const { return (slot | below_version_) + 1; }
  [[nodiscard]] Word filled(Word slot, Word tag, Extent first) const {
    Word size_class = std::min<Word>(first.granules, kLastExactClass);
    while (size_class < kClassMask && kClasses[size_class] < first.granules) ++size_class;
    return emptied(slot) | Word{first.start} << kStartShift | tag << kTagShift | size_class;
  }

 private:
  static constexpr Word kLastExactClass = 8;
  static constexpr Word kClassMask = 0xf;
  static constexpr Word kTagMask = 0xff;
  static constexpr unsigned kTagShift = 4;
  static constexpr unsigned kStartShift = 12;

  std::size_t granules_;
  Word below_version_;
};

}  // namespace farside::kv
