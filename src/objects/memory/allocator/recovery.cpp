// Takes back the granules of dead nodes by a concurrent mark and sweep, which needs no record of
// what they were doing. The first call that finds no room on a host runs it, from any node.
//
// The collector first sets `must_mark` in the row of each living thread, and so learns what that
// thread has reserved. From then on the thread marks whatever it takes, or names it meanwhile. So a
// granule that is in use is named in a row, or marked, or stays in the structure while the
// collector looks through that. All other taken granules belong to nobody, and stay so until they
// are swept. If the collector dies, the next one starts afresh.

#include "objects/memory/allocator/recovery.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

#include "objects/memory/allocator/reservations.hpp"

namespace farside::allocator {
namespace {

Deadline in_a_second() { return Deadline::clock::now() + std::chrono::seconds(1); }

/// Returns what the word held before.
Reservation set_must_mark(Node& node, Remote<Word> at, bool must_mark) {
  for (Word seen = 0;;) {
    auto word = std::bit_cast<Reservation>(seen);
    word.must_mark = must_mark;
    if (must_mark) word.awaited = word.busy;
    const Word found = node.compare_swap(at, seen, std::bit_cast<Word>(word));
    if (std::exchange(seen, found) == found) return std::bit_cast<Reservation>(found);
  }
}

}  // namespace

void Garbage::remove(Extent extent) {
  for (std::size_t word = extent.first_word(); word < extent.end_word(); ++word) {
    bits_[word] &= ~extent.mask_in(word);
  }
}

Recovery::Recovery(const Pool& pool, Rank host)
    : pool_(pool),
      node_(pool.node()),
      host_(host),
      lock_value_(static_cast<Word>(node_.rank()) + 1),
      had_changed_(detail::this_thread.changed) {
  // No case reaches it: no node fails under the checker.
  has_lock_ = node_.await_until(in_a_second(), [&] { return try_lock(); }, {host_});
}

Recovery::~Recovery() {
  if (has_lock_)
    placement::clean_up_on(node_, host_,
                           [&] { node_.compare_swap(pool_.recovery_lock(host_), lock_value_, 0); });
  // A recovery is safe to repeat, so its writes must not count against an `await` attempt.
  detail::this_thread.changed = had_changed_;
}

bool Recovery::try_lock() const {
  const Word holder = node_.compare_swap(pool_.recovery_lock(host_), 0, lock_value_);
  if (holder == 0) return true;
  return std::ranges::binary_search(pool_.dead_on(host_), static_cast<Rank>(holder - 1)) &&
         node_.compare_swap(pool_.recovery_lock(host_), holder, lock_value_) == holder;
}

bool Recovery::collect(FreeMap& map, const Ranks& dead, const FindRoots& find_roots) const {
  if (node_.read(pool_.collected(host_)) >= dead.size()) return true;
  Garbage garbage(pool_.granules());
  node_.put(pool_.marks(host_), garbage.bits_);  // zeroes

  const std::vector<Remote<Word>> words = living_reservations(dead);
  std::vector<Extent> named;
  const bool is_ready = start_marking(words, named);
  if (is_ready) {
    map.read(garbage.bits_, 0);
    find_roots(garbage);
    add_names(words, named);
    for (const Extent extent : named) garbage.remove(extent);
    sweep(map, garbage);
    node_.put(pool_.collected(host_), dead.size());
  }
  for (const Remote<Word> word : words) set_must_mark(node_, word, false);
  return is_ready;
}

std::vector<Remote<Word>> Recovery::living_reservations(const Ranks& dead) const {
  const RemoteSpan<Word> rows = pool_.reservations(host_);
  std::vector<Remote<Word>> words;
  for (std::size_t row = 0; row < pool_.row_count(); ++row) {
    if (std::ranges::binary_search(dead, pool_.owner().participants()[row / pool_.threads()]))
      continue;
    for (std::size_t word = 0; word < Reservations::kWords; ++word) {
      words.push_back(rows[row * Pool::kRowWords + word]);
    }
  }
  return words;
}

/// A thread that is already busy has not marked what it has reserved, so its call must end first.
bool Recovery::start_marking(std::span<const Remote<Word>> words,
                             std::vector<Extent>& named) const {
  std::vector<Remote<Word>> busy;
  for (const Remote<Word> at : words) {
    const Reservation word = set_must_mark(node_, at, true);
    if (word.awaited != 0 && word.must_mark == 0) return false;  // the last collector gave up on it
    if (word.busy != 0) busy.push_back(at);
    if (word.granules != 0) named.push_back(word.extent());
  }
  const auto has_ended = [&](Remote<Word> at) {
    return std::bit_cast<Reservation>(node_.compare_swap(at, 0, 0)).awaited == 0;
  };
  // No case reaches it: no node fails under the checker.
  return node_.await_until(in_a_second(), [&] { return std::ranges::all_of(busy, has_ended); },
                           {host_});
}

/// A thread may learn that it must mark only after it has taken an extent from the structure. Its
/// row then names the extent, until it has marked it.
void Recovery::add_names(std::span<const Remote<Word>> words, std::vector<Extent>& named) const {
  for (const Remote<Word> at : words) {
    const auto word = std::bit_cast<Reservation>(node_.read(at));
    if (word.granules != 0) named.push_back(word.extent());
  }
}

void Recovery::sweep(FreeMap& map, Garbage& garbage) const {
  std::vector<Word> marks(garbage.bits_.size());
  node_.read(marks, pool_.marks(host_));
  for (std::size_t word = 0; word < marks.size(); ++word) garbage.bits_[word] &= ~marks[word];
  for (std::size_t start = garbage.next(0); start < pool_.granules();) {
    const Extent run =
        Extent::between(start, next_bit(garbage.bits_, false, start, pool_.granules()));
    map.release(std::span(&run, 1));
    start = garbage.next(run.end());
  }
  map.invalidate_summaries();
}

}  // namespace farside::allocator
