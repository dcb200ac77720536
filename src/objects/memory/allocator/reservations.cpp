#include "objects/memory/allocator/reservations.hpp"

#include <algorithm>
#include <bit>

namespace farside::allocator {

/// Only short extents are named in the row, since a stale name keeps a recovery from freeing one.
Reservations::Reservations(const Pool& pool, Rank host)
    : node_(pool.node()),
      row_(pool.reservations(host).subspan(pool.my_row() * Pool::kRowWords, kWords)),
      marks_(pool.marks(host)),
      longest_named_(std::min<std::size_t>(64, pool.granules() / 256)) {}

bool Reservations::announce(Extent extent, Part part, detail::Predicate is_there) {
  const bool is_named = part == Part::kWhole && extent.granules <= longest_named_;
  if (is_named) {
    change(next_, {.start = extent.start, .granules = extent.granules & 0xff});
  } else if (!is_busy()) {
    change(kBusyWord, {.busy = 1});
  }
  if (seen_[is_named ? next_ : kBusyWord].must_mark == 0) return true;
  if (!is_there()) return false;
  mark(extent);
  return true;
}

void Reservations::end_call() {
  if (is_busy()) change(kBusyWord, {});
}

void Reservations::withdraw_all() {
  for (std::size_t word = 0; word < kWords; ++word) change(word, {});
}

void Reservations::change(std::size_t word, Reservation desired) {
  for (Reservation& seen = seen_[word];;) {
    desired.must_mark = seen.must_mark;
    const Word expected = std::bit_cast<Word>(seen);
    const Word found = node_.compare_swap(row_[word], expected, std::bit_cast<Word>(desired));
    seen = found == expected ? desired : std::bit_cast<Reservation>(found);
    if (found == expected) return;
  }
}

void Reservations::mark(Extent extent) {
  for (std::size_t word = extent.first_word(); word < extent.end_word(); ++word) {
    const Word mask = extent.mask_in(word);
    for (Word seen = 0; (seen & mask) != mask;) {
      const Word found = node_.compare_swap(marks_[word], seen, seen | mask);
      seen = found == seen ? seen | mask : found;
    }
  }
}

}  // namespace farside::allocator
