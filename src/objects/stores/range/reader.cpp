// A remote read of a partition takes two round trips if the version is the one that it last read.
//
// 1. It pins the current version, and gets the header of the one that this thread read last, which
//    has the length of its log.
// 2. If the two differ, it gets the new header and the root.
// 3. It looks the range up in its index, and gets each inner node on the way that it lacks.
// 4. It gets the leaves, and the log's new tail.
//
// It then releases the pin, and merges its copies.

#include "objects/stores/range/reader.hpp"

#include <algorithm>

namespace farside::range {

RomePin Reader::pin_and_follow() {
  RomePin pin = fetcher_.pin();
  if (pin.version() == version_) return pin;
  index_.start_version(pin);
  log_.clear();
  version_ = pin.version();
  return pin;
}

void Reader::copy(const KeyRange& keys, ScanCopy& into) {
  const RomePin pin = pin_and_follow();
  fetcher_.request_log(pin, log_.size(), log_.tail_up_to(pin.log_size()));

  // Each tombstone in the tail makes a limited scan fetch one more entry, so many are worth a trip.
  constexpr std::size_t kFew = 8;
  if (pin.marks() - log_.tombstones() > kFew && keys.limit != KeyRange().limit) {
    fetcher_.finish();
    log_.add_tail();
  }
  const Bound end = choose_leaves(keys, pin.marks() - log_.tombstones());

  std::size_t size = 0;
  for (const Link& leaf : leaves_) size += leaf.size;
  if (into.room.size() < size) into.room = std::vector<char>(size);
  fetcher_.nodes(leaves_, into.room.data());
  into.leaves = {into.room.data(), size};
  log_.add_tail();
  into.log.clear();
  log_.copy({keys.from, end, keys.limit}, into.log);
}

/// Chooses leaves until they are sure to fill the limit, and returns where the answer ends at the
/// latest. It skips those that the log has emptied, such as the popped part of a queue. It may cut
/// the last one short, even within an entry, since the merge stops before that entry.
Bound Reader::choose_leaves(const KeyRange& keys, std::size_t unseen_tombstones) {
  Bound end = keys.before;
  std::size_t missing = std::max(keys.limit, keys.limit + unseen_tombstones);  // saturates
  leaves_.clear();
  index_.walk_from(keys.from, [&](Leaf leaf) {
    const SortedLog::Erased erased = log_.erased_in(leaf.from, leaf.before);
    const bool is_counted = !leaves_.empty() || !precedes(leaf.from, keys.from);
    const std::size_t entries = leaf.link.entries;
    const std::size_t live = is_counted ? entries - std::min(erased.at_most, entries) : 0;
    const bool is_enough = live >= missing;
    if (is_enough && leaf.link.size <= room_) {
      const std::size_t most = (missing + erased.at_most) * leaf.link.longest_entry;
      leaf.link.size = static_cast<std::uint32_t>(std::min<std::size_t>(leaf.link.size, most));
    }
    if (erased.at_least < entries) leaves_.push_back(leaf.link);
    if (!leaf.before || !is_within(*leaf.before, keys.before)) return false;
    if (is_enough) end = leaf.before;
    missing -= live;
    return !is_enough;
  });
  return end;
}

}  // namespace farside::range
