// A concurrent mark and sweep, which needs no record of what the dead were doing.
//
// The collector first sets `watched` in the row of each living thread, and so learns what that
// thread holds. From then on the thread marks whatever it takes, before it takes it. So a granule
// that is in use is named in a row, or marked, or stays in the structure while the collector looks
// through that. All other taken granules belong to nobody, and stay so until they are swept. If the
// collector dies, the next one starts afresh.

#include "objects/memory/allocator/recovery.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

#include "farside/error.hpp"
#include "objects/memory/allocator/holds.hpp"

namespace farside::allocator {
namespace {

Deadline patience() { return Deadline::clock::now() + std::chrono::seconds(1); }

/// Returns what the word held before.
Hold set_watched(Node& node, Remote<Word> at, bool is_watched) {
  for (Word seen = 0;;) {
    auto hold = std::bit_cast<Hold>(seen);
    hold.watched = is_watched;
    if (is_watched) hold.awaited = hold.busy;
    const Word found = node.compare_swap(at, seen, std::bit_cast<Word>(hold));
    if (std::exchange(seen, found) == found) return std::bit_cast<Hold>(found);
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
      name_(static_cast<Word>(node_.rank()) + 1),
      had_changed_(detail::this_thread.changed) {
  // No case reaches it: no node fails under the checker.
  has_lock_ = node_.await_until(patience(), [&] { return try_lock(); }, {host_});
}

Recovery::~Recovery() {
  node_.without_throwing([&] {
    try {
      if (has_lock_) node_.compare_swap(pool_.recovery_lock(host_), name_, 0);
    } catch (const PeerError& error) {
      if (error.rank() != host_) throw;  // else the lock is gone
    }
  });
  detail::this_thread.changed = had_changed_;  // it is safe to repeat, so an `await` may cause it
}

bool Recovery::try_lock() const {
  const Word holder = node_.compare_swap(pool_.recovery_lock(host_), 0, name_);
  if (holder == 0) return true;
  return std::ranges::binary_search(pool_.dead_on(host_), static_cast<Rank>(holder - 1)) &&
         node_.compare_swap(pool_.recovery_lock(host_), holder, name_) == holder;
}

bool Recovery::collect(FreeMap& map, const Ranks& dead, const FindRoots& find_roots) const {
  if (node_.read(pool_.collected(host_)) >= dead.size()) return true;
  Garbage garbage(pool_.granules());
  node_.put(pool_.marks(host_), garbage.bits_);  // zeroes

  const std::vector<Remote<Word>> holds = living_holds(dead);
  std::vector<Extent> named;
  const bool is_ready = watch(holds, named);
  if (is_ready) {
    map.read(garbage.bits_, 0);
    find_roots(garbage);
    for (const Extent extent : named) garbage.remove(extent);
    sweep(map, garbage);
    node_.put(pool_.collected(host_), dead.size());
  }
  for (const Remote<Word> hold : holds) set_watched(node_, hold, false);
  return is_ready;
}

std::vector<Remote<Word>> Recovery::living_holds(const Ranks& dead) const {
  const RemoteSpan<Word> rows = pool_.holds(host_);
  const auto threads = static_cast<std::size_t>(node_.max_threads());
  std::vector<Remote<Word>> holds;
  for (std::size_t row = 0; row < pool_.row_count(); ++row) {
    if (std::ranges::binary_search(dead, pool_.owner().participants()[row / threads])) continue;
    for (std::size_t word = 0; word < Holds::kWords; ++word) {
      holds.push_back(rows[row * Pool::kRowWords + word]);
    }
  }
  return holds;
}

/// A thread that is busy already has not marked what it holds, so its call must end first.
bool Recovery::watch(std::span<const Remote<Word>> holds, std::vector<Extent>& named) const {
  std::vector<Remote<Word>> busy;
  for (const Remote<Word> at : holds) {
    const Hold hold = set_watched(node_, at, true);
    if (hold.awaited != 0 && hold.watched == 0) return false;  // the last collector gave up on it
    if (hold.busy != 0) busy.push_back(at);
    if (hold.granules != 0)
      named.push_back(Extent::between(hold.start, hold.start + hold.granules));
  }
  const auto has_ended = [&](Remote<Word> at) {
    return std::bit_cast<Hold>(node_.compare_swap(at, 0, 0)).awaited == 0;
  };
  // No case reaches it: no node fails under the checker.
  return node_.await_until(patience(), [&] { return std::ranges::all_of(busy, has_ended); },
                           {host_});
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
  map.void_all_notes();
}

}  // namespace farside::allocator
