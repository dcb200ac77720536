#include "objects/heap/free_map.hpp"

#include "objects/bitmap.hpp"

namespace farside::heaps {

using bitmap::kWordBits;

/// A copy of some words of the map, which slides forward as a search needs it.
class FreeMap::Window {
 public:
  explicit Window(const FreeMap& map) : map_(map) {}

  /// The first bit from `from` that is `set`, or `limit`.
  std::size_t next(bool set, std::size_t from, std::size_t limit) {
    while (from < limit) {
      if (!has(from / kWordBits)) slide_to(from / kWordBits);
      const std::size_t base = first_ * kWordBits;
      const std::size_t end = std::min(limit, base + size_ * kWordBits);
      from = base + bitmap::next_bit(words_, set, from - base, end - base);
      if (from < end) return from;
    }
    return limit;
  }

  /// What the map's `word` was seen to hold; 0 if the window has moved on.
  [[nodiscard]] Word guess(std::size_t word) const { return has(word) ? words_[word - first_] : 0; }

  void forget() { size_ = 0; }

 private:
  static constexpr std::size_t kFirstWords = 2;
  static constexpr std::size_t kMostWords = 512;

  [[nodiscard]] bool has(std::size_t word) const { return word - first_ < size_; }

  /// Most searches end at once, so the first read is short.
  void slide_to(std::size_t word) {
    first_ = word;
    size_ = std::min(std::clamp(16 * size_, kFirstWords, kMostWords), map_.bits_.size() - word);
    map_.node_.read(std::span(words_.data(), size_), map_.bits_.subspan(word, size_));
  }

  const FreeMap& map_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
  std::array<Word, kMostWords> words_;
};

std::optional<std::size_t> FreeMap::take(std::size_t count, std::size_t cursor) const {
  const std::size_t middle = cursor * kWordBits;
  const std::optional<std::size_t> start = take_between(count, middle, granules_);
  if (start || middle == 0) return start;
  return take_between(count, 0, std::min(granules_, middle + count - 1));
}

std::optional<std::size_t> FreeMap::take_between(std::size_t count, std::size_t from,
                                                 std::size_t limit) const {
  Window window(*this);
  for (;;) {
    const std::size_t start = window.next(false, from, limit);
    if (count > limit - start) return std::nullopt;
    from = window.next(true, start, start + count);
    if (from < start + count) continue;
    if (claim(start, from, window)) return start;
    window.forget();
    from = start;
  }
}

/// All or nothing. It goes up a word at a time, so of two claims that overlap, one wins.
bool FreeMap::claim(std::size_t start, std::size_t end, const Window& seen) const {
  for (std::size_t word = start / kWordBits; word < bitmap::words_for(end); ++word) {
    const Word mask = bitmap::mask_in(word, start, end);
    for (Word expected = seen.guess(word);;) {
      const Word found = node_.compare_swap(bits_[word], expected, expected | mask);
      if (found == expected) break;
      if ((found & mask) != 0) {
        if (word * kWordBits > start) give_back(start, word * kWordBits);
        return false;
      }
      expected = found;
    }
  }
  return true;
}

void FreeMap::give_back(std::size_t start, std::size_t end) const {
  for (std::size_t word = start / kWordBits; word < bitmap::words_for(end); ++word) {
    node_.fetch_add(discard_, bits_[word], -bitmap::mask_in(word, start, end));
  }
  node_.global_fence(bits_.rank());  // or a node that is told of the room may not find it
}

std::size_t FreeMap::count_free() const {
  Window window(*this);
  std::size_t count = 0;
  for (std::size_t end = 0; end < granules_;) {
    const std::size_t start = window.next(false, end, granules_);
    end = window.next(true, start, granules_);
    count += end - start;
  }
  return count;
}

}  // namespace farside::heaps
