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

bool Reservations::can_post(Extent extent) const {
  return extent.granules <= longest_named_ && is_known_[next_] && seen_[next_].must_mark == 0;
}

/// It adds the difference, since a swap would fail if a collector had just set its bits.
void Reservations::post(Extent extent, Local<Word> result) {
  const Word old = std::bit_cast<Word>(seen_[next_]);
  seen_[next_].start = extent.start;
  seen_[next_].granules = extent.granules & 0xff;
  node_.fetch_add(result, row_[next_], std::bit_cast<Word>(seen_[next_]) - old);
}

/// A collector that came first finds the name in the row, until the marks take over.
void Reservations::finish(Word result, bool has_taken) {
  Reservation& seen = seen_[next_];
  seen.must_mark = std::bit_cast<Reservation>(result).must_mark;
  if (has_taken && seen.must_mark != 0) mark(seen.extent());
}

Work Reservations::post_busy(bool busy, Local<Word> result) {
  Reservation& seen = seen_[kBusyWord];
  posted_busy_from_ = std::bit_cast<Word>(seen);
  seen.busy = 1;  // so that `end_call` makes sure, if the call throws
  return node_.compare_swap(
      result, row_[kBusyWord], posted_busy_from_,
      std::bit_cast<Word>(Reservation{.busy = busy, .must_mark = seen.must_mark}));
}

void Reservations::finish_busy(bool busy, Word result) {
  Reservation& seen = seen_[kBusyWord];
  seen = result == posted_busy_from_ ? Reservation{.busy = busy, .must_mark = seen.must_mark}
                                     : std::bit_cast<Reservation>(result);
}

void Reservations::end_call() {
  if (is_busy()) change(kBusyWord, {});
}

void Reservations::withdraw_all() {
  for (std::size_t word = 0; word < kWords; ++word) change(word, {});
}

void Reservations::change(std::size_t word, Reservation desired) {
  is_known_[word] = true;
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
