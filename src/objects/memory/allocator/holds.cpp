#include "objects/memory/allocator/holds.hpp"

#include <algorithm>
#include <bit>

namespace farside::allocator {

/// A name that has gone stale may hide what the dead left there, so only short extents get one.
Holds::Holds(const Pool& pool, Rank host)
    : node_(pool.node()),
      row_(pool.holds(host).subspan(pool.my_row() * Pool::kRowWords, kWords)),
      marks_(pool.marks(host)),
      longest_named_(std::min<std::size_t>(64, pool.granules() / 256)) {}

bool Holds::announce(Extent extent, Part part, detail::Predicate is_there) {
  const bool is_named = part == Part::kWhole && extent.granules <= longest_named_;
  if (is_named) {
    change(next_, {.start = extent.start, .granules = extent.granules & 0xff});
  } else if (!is_busy()) {
    change(kBusyWord, {.busy = 1});
  }
  if (seen_[is_named ? next_ : kBusyWord].watched == 0) return true;
  if (!is_there()) return false;
  mark(extent);
  return true;
}

void Holds::end_call() {
  if (is_busy()) change(kBusyWord, {});
}

void Holds::withdraw_all() {
  for (std::size_t word = 0; word < kWords; ++word) change(word, {});
}

void Holds::change(std::size_t word, Hold desired) {
  for (Hold& seen = seen_[word];;) {
    desired.watched = seen.watched;
    const Word expected = std::bit_cast<Word>(seen);
    const Word found = node_.compare_swap(row_[word], expected, std::bit_cast<Word>(desired));
    seen = found == expected ? desired : std::bit_cast<Hold>(found);
    if (found == expected) return;
  }
}

void Holds::mark(Extent extent) {
  for (std::size_t word = extent.first_word(); word < extent.end_word(); ++word) {
    const Word mask = extent.mask_in(word);
    for (Word seen = 0; (seen & mask) != mask;) {
      const Word found = node_.compare_swap(marks_[word], seen, seen | mask);
      seen = found == seen ? seen | mask : found;
    }
  }
}

}  // namespace farside::allocator
