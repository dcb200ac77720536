#include "objects/stores/range/scan_plan.hpp"

#include <utility>

namespace farside::range {
namespace {

/// The first block from `block` on that has no key before `bound`. A scan fetches the blocks that
/// this steps over, so a binary search would save nothing.
std::size_t skip_blocks(const Index& run, std::size_t block, const Bound& bound) {
  if (!bound) return run.blocks();
  while (block < run.blocks() && precedes(run.first_key(block), *bound)) ++block;
  return block;
}

/// Whether the block before `next` may hold `key` or a later one. Its first key is less.
bool reaches(const Index& run, std::size_t next, std::string_view key) {
  if (next == 0 || (next < run.blocks() && run.first_key(next) == key)) return false;
  const RunPosition& start = run.before(next - 1);
  const RunPosition& end = run.before(next);
  return end.values + end.tombstones > start.values + start.tombstones + 1;
}

}  // namespace

ScanPlan::ScanPlan(const KeyRange& keys, std::span<const Index> newest_first, const SortedLog& log,
                   std::size_t unseen, const Gap* gap)
    : runs_(newest_first), end_key_(keys.before) {
  for (std::size_t level = 0; level < runs_.size(); ++level) {
    if (gap != nullptr && precedes(keys.from, (*gap)[level].key)) {
      const auto& [key, before] = (*gap)[level];
      starts_[level] = {key, before, runs_[level].lower_bound(key), before.values};
    } else {
      starts_[level] = start_at(runs_[level], keys.from);
    }
  }
  // The oldest run is the densest as a rule, so it goes first and bounds the work on the others.
  for (std::size_t level = runs_.size(); level-- > 0;) {
    if (keys.limit < runs_[level].total().values) lower_end_key(level, keys.limit + unseen, log);
  }
}

RunExtent ScanPlan::extent(std::size_t level) const {
  const Index& run = runs_[level];
  const Start& start = starts_[level];
  if (!is_within(start.key, end_key_)) return {start.before};
  const std::size_t end = run.before(skip_blocks(run, start.first_whole, end_key_)).bytes;
  return {start.before, end - start.before.bytes};
}

ScanPlan::Start ScanPlan::start_at(const Index& run, std::string_view key) {
  const std::size_t next = run.lower_bound(key);
  return {key, run.before(reaches(run, next, key) ? next - 1 : next), next,
          run.before(next).values};
}

/// A value in the run stands for a key of the answer, unless a newer tombstone hides it. So it
/// suffices that the values outnumber those tombstones by `wanted`.
void ScanPlan::lower_end_key(std::size_t level, std::size_t wanted, const SortedLog& log) {
  const Index& run = runs_[level];
  const Start& start = starts_[level];
  std::array<std::size_t, kMaxLevels> ends = {};     // the blocks whose tombstones are counted
  std::array<std::size_t, kMaxLevels> counted = {};  // and the tombstones before those
  for (std::size_t newer = 0; newer < level; ++newer) {
    const Start& own = starts_[newer];
    const Start from = own.key == start.key ? own : start_at(runs_[newer], start.key);
    ends[newer] = from.first_whole;
    counted[newer] = from.before.tombstones;
  }
  std::string_view counted_to = start.key;
  std::size_t hidden = 0;
  for (std::size_t block = start.first_whole; block < run.blocks(); ++block) {
    const std::string_view key = run.first_key(block);
    if (!is_within(key, end_key_)) return;
    const std::size_t values = run.before(block).values - start.skipped;
    if (values < wanted + hidden) continue;

    hidden += log.tombstones_in(std::exchange(counted_to, key), key);
    for (std::size_t newer = 0; newer < level; ++newer) {
      const Index& other = runs_[newer];
      if (other.total().tombstones == 0) continue;
      ends[newer] = skip_blocks(other, ends[newer], key);
      const std::size_t tombstones = other.before(ends[newer]).tombstones;
      hidden += tombstones - std::exchange(counted[newer], tombstones);
    }
    if (values >= wanted + hidden) end_key_ = key;
  }
}

}  // namespace farside::range
