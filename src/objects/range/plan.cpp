#include "objects/range/plan.hpp"

namespace farside::range {
namespace {

/// From `block` on, the first that has no key before `bound`. A scan fetches the blocks that this
/// steps over, so a search would save nothing.
std::size_t skip_blocks(const Index& run, std::size_t block, const Bound& bound) {
  if (!bound) return run.blocks();
  while (block < run.blocks() && precedes(run.first_key(block), *bound)) ++block;
  return block;
}

/// Whether the block before `next` may hold `key` or a later one. Its first key is less.
bool reaches(const Index& run, std::size_t next, std::string_view key) {
  if (next == 0 || (next < run.blocks() && run.first_key(next) == key)) return false;
  const Tally& start = run.before(next - 1);
  const Tally& end = run.before(next);
  return end.values + end.tombstones > start.values + start.tombstones + 1;
}

}  // namespace

Plan::Plan(const KeyRange& keys, std::span<const Index> newest_first, const SortedLog& log,
           std::size_t unseen)
    : from_(keys.from), runs_(newest_first), horizon_(keys.before) {
  for (std::size_t level = 0; level < runs_.size(); ++level) {
    const std::size_t next = runs_[level].lower_bound(from_);
    first_whole_[level] = next;
    first_[level] = reaches(runs_[level], next, from_) ? next - 1 : next;
  }
  // The oldest run is the densest as a rule, and spares the others most of their work.
  for (std::size_t level = runs_.size(); level-- > 0;) {
    if (keys.limit < runs_[level].total().values) draw_in(level, keys.limit + unseen, log);
  }
}

Extent Plan::extent(std::size_t level) const {
  const Index& run = runs_[level];
  const std::size_t offset = run.before(first_[level]).bytes;
  return {offset, run.before(skip_blocks(run, first_whole_[level], horizon_)).bytes - offset};
}

/// A value in the run stands for a key of the answer, unless a newer tombstone hides it. So it
/// suffices that the values outnumber those tombstones by `wanted`.
void Plan::draw_in(std::size_t level, std::size_t wanted, const SortedLog& log) {
  const Index& run = runs_[level];
  const std::size_t skipped = run.before(first_whole_[level]).values;
  std::array<std::size_t, kMaxLevels> ends = first_;
  std::string_view counted_to = from_;
  std::size_t hidden = 0;
  for (std::size_t block = first_whole_[level]; block < run.blocks(); ++block) {
    const std::string_view key = run.first_key(block);
    if (!is_within(key, horizon_)) return;
    const std::size_t values = run.before(block).values - skipped;
    if (values < wanted + hidden) continue;

    hidden += log.tombstones_in(std::exchange(counted_to, key), key);
    for (std::size_t newer = 0; newer < level; ++newer) {
      const Index& other = runs_[newer];
      if (other.total().tombstones == 0) continue;
      const std::size_t counted = other.before(ends[newer]).tombstones;
      ends[newer] = skip_blocks(other, ends[newer], key);
      hidden += other.before(ends[newer]).tombstones - counted;
    }
    if (values >= wanted + hidden) horizon_ = key;
  }
}

}  // namespace farside::range
