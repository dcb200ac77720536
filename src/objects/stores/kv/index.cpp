#include "objects/stores/kv/index.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace farside::kv {
namespace {

/// Leaves `slot` in the first word of `cell`.
Word checksum(std::span<Word> cell, Word slot, Word salt) {
  cell.front() = slot;
  return XXH3_64bits_withSeed(cell.data(), cell.size_bytes(), salt);
}

}  // namespace

bool Index::validate(std::span<Word> cell, Word slot, Word salt) {
  const Word expected = cell.front();
  return checksum(cell, slot, salt) == expected;
}

void Index::put_cell(const SlotView& view, Word slot, std::string_view key,
                     std::string_view value) {
  const std::size_t checked = format_.checked_words(slot);
  if (checked < Records::words_for(key, value)) return;
  const RemoteSpan<Word> bucket = buckets(view.bucket);
  const Word salt = view.salt != 0 ? view.salt : secret_;
  if (salt != view.salt) node_.put(bucket[BucketFormat::kSalt], salt);

  std::array<Word, 1 + BucketFormat::kMaxCopyWords> words = {};
  const std::span<Word> cell(words.data(), 1 + checked);
  const Extent extent = Extent::between(0, SlotFormat::granules_to_fetch(slot));
  Records::encode(cell.subspan(1), key, value, std::span(&extent, 1));
  cell.front() = checksum(cell, slot, salt);
  const std::size_t size = view.index < BucketFormat::kCopies ? cell.size() : 1;
  node_.put(bucket.subspan(format_.cell(view.index), size), cell.first(size));
}

}  // namespace farside::kv
