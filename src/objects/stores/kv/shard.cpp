// An overwrite puts a new record into free memory, swaps the slot, and frees the old record at
// once. A key whose home bucket is full goes in a later one.
//
// Two threads that both find a key absent must not put it into two slots. So the header of its home
// names the one slot that an insert may use. A thread reads the header, looks for the key, swaps in
// a new version of the header, and then swaps that slot. It names another slot only if it saw that
// one full, so an earlier thread's swap of that slot must fail.

#include "objects/stores/kv/shard.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace farside::kv {
namespace {

constexpr std::size_t kVisitStride = 64;  // buckets in one read

}  // namespace

Shard::Shard(const allocator::Pool& pool, const Index& index, RemoteSpan<Word> memory)
    : pool_(pool), node_(pool.node()), index_(index), records_(node_, memory), allocators_(node_) {}

RecordAllocator& Shard::my_allocator() {
  std::unique_ptr<RecordAllocator>& space = allocators_.mine();
  if (!space) space = std::make_unique<RecordAllocator>(pool_, host());
  return *space;
}

const std::optional<Shard::Entry>& Shard::find(Scratch& scratch, const Key& key, Goal goal) {
  Search& search = scratch.search;
  search.start(index_, records_, key, goal);
  do {
    node_.read(search.next().to, search.next().from);
  } while (!search.advance(scratch.records));
  return search.entry();
}

std::optional<std::string_view> Shard::get(Scratch& scratch, const Key& key) {
  const std::optional<Entry>& entry = find(scratch, key, {});
  return entry ? std::optional(entry->record.value) : std::nullopt;
}

WriteStatus Shard::write(Scratch& scratch, const Key& key, std::string_view value,
                         const Condition& when) {
  RecordAllocator& space = my_allocator();
  const Allocator::Scope scope(space.allocator());
  const Batch batch(node_);
  std::vector<Extent>& fresh = scratch.records.extents();
  for (;;) {
    fresh.clear();
    const WriteStatus outcome = attempt_write(scratch, space, key, value, when);
    if (outcome == WriteStatus::kNoRoom && recover(scratch, pool_.dead_on(host()))) continue;
    if (outcome != WriteStatus::kDone && !fresh.empty()) space.release(fresh);
    node_.global_fence(host());  // or another thread's later call overtakes the last atomic
    return outcome;
  }
}

/// Leaves the extents that it has allocated in `scratch.records.extents()`.
WriteStatus Shard::attempt_write(Scratch& scratch, RecordAllocator& space, const Key& key,
                                 std::string_view value, const Condition& when) {
  const Goal goal = {when.with_value ? Fields::kKeyAndValue : Fields::kKey, when.if_absent};
  const std::size_t words = Records::words_for(key.text, value);
  std::vector<Extent>& fresh = scratch.records.extents();
  const Probe& probe = scratch.search.probe();
  for (Word earlier_header = 0;;) {  // every header started as zero, before this call
    const bool had_room = !fresh.empty() || space.has_spare_for(words);
    const std::optional<Entry>& entry = find(scratch, key, goal);
    if (!when.allows(entry ? std::optional(entry->record.value) : std::nullopt)) {
      return WriteStatus::kRefused;
    }
    if (!entry) {
      // One get may read the slots before the header, so an earlier get must have seen this header.
      if (std::exchange(earlier_header, probe.header) != probe.header) continue;
      if (!probe.empty_slot) return WriteStatus::kIndexFull;
    }
    if (fresh.empty()) {
      if (!space.take(words, fresh)) return WriteStatus::kNoRoom;
      records_.write(scratch.records, key.text, value, fresh);
    }
    if (entry ? overwrite(scratch, space, key, value, had_room && !when.with_value)
              : insert(scratch, key, value)) {
      return WriteStatus::kDone;
    }
  }
}

bool Shard::insert(Scratch& scratch, const Key& key, std::string_view value) {
  const Probe& probe = scratch.search.probe();
  const Swap swap = insert_swap(key, probe, scratch.records.extents()[0]);
  if (!perform(header_swap(key, probe)) || !perform(swap)) return false;
  index_.put_cell(probe.empty_slot.value_or(SlotView{}), swap.desired, key.text, value);
  return true;
}

/// Putting the cell before the swap is known to have succeeded saves a round trip. That is safe
/// only if the thread had its room before it read the slot, or another may have made the same swap
/// with that room. The cell must still follow the swap, or a thread that dies between them leaves a
/// cell which fits the swap of its room's next owner. And the write must try again if the swap
/// fails, or it leaves the winner's cell spoiled.
bool Shard::overwrite(Scratch& scratch, RecordAllocator& space, const Key& key,
                      std::string_view value, bool may_put_cell_early) {
  const auto [slot, record] = scratch.search.entry().value_or(Entry{});
  const Swap swap = slot_swap(slot, SlotFormat::tag(slot.seen), scratch.records.extents()[0]);
  bool has_put_cell = false;
  if (record.pieces.empty() && space.allocator().can_post_reserve(record.first)) {
    const LocalSpan<Word> results = scratch.results.take(node_, 2);
    space.allocator().post_reserve(record.first, results[0]);
    node_.compare_swap(results[1], swap.old.slot, swap.old.seen, swap.desired);
    has_put_cell = may_put_cell_early;
    if (has_put_cell) index_.put_cell(slot, swap.desired, key.text, value);
    node_.global_fence(host());  // or the results are loaded before they land
    const bool is_done = results[1].load() == swap.old.seen;
    space.allocator().finish_reserve(results[0].load(), is_done);
    if (!is_done) return false;
  } else if (!unlink(space, record, swap)) {
    return false;
  }
  if (!has_put_cell) index_.put_cell(slot, swap.desired, key.text, value);
  records_.prefetch(record.first);  // the next write's room
  space.recycle(record.extents());
  return true;
}

/// Swaps the slot of `record`. If that succeeds, the thread has the record reserved.
bool Shard::unlink(RecordAllocator& space, const Record& record, const Swap& swap) {
  return space.allocator().reserve(record.extents(), [&] { return is_unchanged(swap.old); }) &&
         perform(swap);
}

Swap Shard::header_swap(const Key& key, const Probe& probe) const {
  const std::size_t slot = probe.empty_slot.value_or(SlotView{}).index;
  auto header = std::bit_cast<BucketHeader>(probe.header);
  header.reach = static_cast<std::uint8_t>(std::max(probe.reach, probe.empty_distance));
  header.insert_slot = static_cast<std::uint16_t>(probe.empty_distance * kBucketSlots + slot);
  ++header.version;
  return {{index_.buckets(key.home)[BucketFormat::kHeader], probe.header},
          std::bit_cast<Word>(header)};
}

Swap Shard::insert_swap(const Key& key, const Probe& probe, Extent record) const {
  return slot_swap(probe.empty_slot.value_or(SlotView{}), key.tag(probe.empty_distance), record);
}

Swap Shard::slot_swap(const SlotView& slot, Word tag, Extent record) const {
  return {index_.slot(slot), records_.format().filled(slot.seen, tag, record)};
}

bool Shard::perform(const Swap& swap) {
  return node_.compare_swap(swap.old.slot, swap.old.seen, swap.desired) == swap.old.seen;
}

bool Shard::erase(Scratch& scratch, const Key& key) {
  RecordAllocator& space = my_allocator();
  const Allocator::Scope scope(space.allocator());
  while (const std::optional<Entry>& entry = find(scratch, key, {Fields::kKey})) {
    const Swap swap = {index_.slot(entry->slot), records_.format().emptied(entry->slot.seen)};
    if (!unlink(space, entry->record, swap)) continue;
    space.release(entry->record.extents());
    node_.global_fence(host());  // or another thread's later call overtakes the last atomic
    return true;
  }
  return false;
}

void Shard::for_each_slot(const std::function<void(SlotRead)>& visit) {
  std::vector<Word> copies;
  for (std::size_t first = 0; first < index_.size(); first += kVisitStride) {
    const RemoteSpan<Word> from =
        index_.buckets(first, std::min(kVisitStride, index_.size() - first));
    copies.resize(from.size());
    node_.read(copies, from);
    for (std::size_t bucket = 0; bucket < from.size(); bucket += index_.format().words()) {
      for (std::size_t i = 0; i < kBucketSlots; ++i) {
        const std::size_t at = bucket + BucketFormat::slot(i);
        if (!SlotFormat::is_empty(copies[at])) visit({from[at], copies[at]});
      }
    }
  }
}

void Shard::for_each(Scratch& scratch, const std::function<void(const Record&)>& visit) {
  for_each_slot([&](SlotRead slot_read) {
    for (; !SlotFormat::is_empty(slot_read.seen); slot_read.seen = node_.read(slot_read.slot)) {
      if (const auto record = records_.read(scratch.records, slot_read, Fields::kKeyAndValue)) {
        return visit(*record);
      }
    }
  });
}

/// A slot that changes meanwhile can be skipped, since its writer has reserved both records.
bool Shard::recover(Scratch& scratch, const Ranks& dead) {
  RecordAllocator& space = my_allocator();
  space.release_spare();
  return space.allocator().recover(dead, [&](allocator::Garbage& garbage) {
    for_each_slot([&](SlotRead slot_read) {
      const std::optional<Record> record = records_.read(scratch.records, slot_read, Fields::kKey);
      if (!record) return;
      for (const Extent extent : record->extents()) garbage.remove(extent);
    });
  });
}

}  // namespace farside::kv
