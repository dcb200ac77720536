#include "objects/kv/heap.hpp"

#include <utility>

namespace farside::kv {
namespace {

using bitmap::kWordBits;
using bitmap::mask_in;
using bitmap::next_bit;

constexpr std::size_t kWideWindow = 256;  // words of the bitmap in one read
constexpr std::size_t kNarrowWindow = 32;
constexpr std::size_t kPickyTries = 16;
constexpr std::size_t kLongRun = 256;  // granules that are worth an extent of their own
constexpr std::size_t kMaxSpare = 64;  // granules, and at most this share of the heap:
constexpr std::size_t kSparesPerHeap = 4096;
static_assert(kWideWindow <= Scratch::kLaneWords);

Extent between(std::size_t start, std::size_t end) {
  return {static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(end - start)};
}

/// The granules of `extent` that one word of the bitmap stands for.
Extent part_in(std::size_t word, Extent extent) {
  return between(std::max<std::size_t>(extent.start, word * kWordBits),
                 std::min(extent.end(), (word + 1) * kWordBits));
}

}  // namespace

/// The extents that a record has so far.
class Heap::Holding {
 public:
  Holding(std::vector<Extent>& extents, std::size_t words) : extents_(extents), needed_(words) {}

  [[nodiscard]] bool suffices() const { return held_ >= needed_; }

  /// The granules that would complete it, from `start` on or from anywhere.
  [[nodiscard]] std::size_t lacks(std::optional<std::size_t> start = {}) const {
    return divide_up(needed_ + (needs_link(start) ? 1 : 0) - held_, kGranuleWords);
  }

  void add(Extent part) {
    held_ += part.words();
    if (needs_link(part.start)) {
      ++needed_;
    } else if (!extents_.empty()) {
      extents_.back().granules += part.granules;
      return;
    }
    extents_.push_back(part);
  }

 private:
  [[nodiscard]] bool needs_link(std::optional<std::size_t> start) const {
    return !extents_.empty() && extents_.back().end() != start;
  }

  std::vector<Extent>& extents_;
  std::size_t needed_;  // in words, with the links
  std::size_t held_ = 0;
};

Heap::Heap(Node& node, RemoteSpan<Word> bitmap, std::size_t granules)
    : node_(node), bitmap_(bitmap), granules_(granules), seats_(node) {}

bool Heap::allocate(Scratch& scratch, std::size_t words) {
  scratch.extents().clear();
  Extent& spare = seats_.mine().spare;
  if (spare.granules == divide_up(words, kGranuleWords)) {
    scratch.extents().push_back(std::exchange(spare, {}));
    return true;
  }
  release_spare(scratch);
  Holding holding(scratch.extents(), words);
  gather(scratch, holding);
  if (holding.suffices()) return true;
  for (const Extent extent : scratch.extents()) release(scratch, extent);
  return false;
}

/// Looks in a few places for runs that are long enough, and then sweeps up whatever is free.
void Heap::gather(Scratch& scratch, Holding& holding) {
  const std::size_t size = bitmap_.size();
  const std::size_t stride = size * 618 / 1000 + 1;  // the golden ratio spreads its multiples best
  Seat& seat = seats_.mine();
  if (!seat.cursor) {
    const int thread = node_.thread_index() * node_.size() + node_.rank();
    seat.cursor = static_cast<std::size_t>(thread) * stride % size;
  }
  std::size_t& cursor = *seat.cursor;

  for (std::size_t misses = 0; !holding.suffices() && misses < std::min(kPickyTries, size);) {
    const std::size_t window = holding.lacks() / kWordBits + (misses == 0 ? 2 : kNarrowWindow);
    if (take_run(scratch, holding, cursor, std::min(window, kWideWindow), kLongRun)) continue;
    if (misses++ > 0) cursor = (cursor + stride) % size;
  }
  for (std::size_t swept = 0; !holding.suffices() && swept < size;) {
    if (take_run(scratch, holding, cursor, kWideWindow, 1)) continue;
    const std::size_t passed = std::min(kWideWindow, size - cursor);
    swept += passed;
    cursor = (cursor + passed) % size;
  }
}

/// Goes for the first free run in `window` words that completes `holding` or has `enough` granules,
/// and moves the cursor to its end. False if there is none.
bool Heap::take_run(Scratch& scratch, Holding& holding, std::size_t& cursor, std::size_t window,
                    std::size_t enough) {
  std::array<Word, kWideWindow> copy;
  const std::span<Word> seen(copy.data(), std::min(window, bitmap_.size() - cursor));
  node_.read(seen, bitmap_.subspan(cursor, seen.size()));

  const std::size_t base = cursor * kWordBits;
  const std::size_t limit = std::min(seen.size() * kWordBits, granules_ - base);
  for (std::size_t start = next_bit(seen, false, 0, limit); start < limit;) {
    const std::size_t lacks = holding.lacks(base + start);
    const std::size_t end = next_bit(seen, true, start, std::min(limit, start + lacks));
    if (end - start >= std::min(lacks, enough)) {
      claim(scratch, holding, between(base + start, base + end), seen.subspan(start / kWordBits));
      cursor += (end - 1) / kWordBits;
      return true;
    }
    start = next_bit(seen, false, end, limit);
  }
  return false;
}

/// Adds the parts of `run` whose words of the bitmap are still as `seen`.
void Heap::claim(Scratch& scratch, Holding& holding, Extent run, std::span<const Word> seen) {
  const std::size_t first = run.start / kWordBits;
  const std::size_t count = bitmap_words(run.end()) - first;
  const LocalSpan<Word> old = scratch.lane();
  Work work;
  for (std::size_t i = 0; i < count; ++i) {
    const Word taken = seen[i] | mask_in(first + i, run.start, run.end());
    work |= node_.compare_swap(old[i], bitmap_[first + i], seen[i], taken);
  }
  node_.wait(work);
  for (std::size_t i = 0; i < count; ++i) {
    if (old[i].load() == seen[i]) holding.add(part_in(first + i, run));
  }
}

void Heap::release(Scratch& scratch, Extent extent) {
  for (std::size_t word = extent.start / kWordBits; word < bitmap_words(extent.end()); ++word) {
    node_.fetch_add(scratch.discard(), bitmap_[word], -mask_in(word, extent.start, extent.end()));
  }
}

void Heap::recycle(Scratch& scratch, Extent extent) {
  if (extent.granules > std::min(kMaxSpare, granules_ / kSparesPerHeap)) {
    return release(scratch, extent);
  }
  release_spare(scratch);
  seats_.mine().spare = extent;
}

void Heap::release_spare(Scratch& scratch) {
  const Extent spare = std::exchange(seats_.mine().spare, {});
  if (spare.granules != 0) release(scratch, spare);
}

}  // namespace farside::kv
