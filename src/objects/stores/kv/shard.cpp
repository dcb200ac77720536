// A get reads the bucket, then the record, and then the slot again. If the slot is unchanged, so
// was the record, and no checksum is needed. An overwrite puts a new record into free memory, swaps
// the slot, and frees the old record at once. A key whose home bucket is full goes in a later one.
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

constexpr std::size_t kMaxProbes = 64;    // buckets in which a key may lie
constexpr std::size_t kVisitStride = 64;  // buckets in one read

constexpr auto kIgnore = [](std::size_t /*distance*/, const Bucket& /*bucket*/) {};

Word tag_of(const Key& key, std::size_t distance) {
  return distance == 0 ? key.fingerprint : key.fingerprint | SlotFormat::kDisplaced;
}

}  // namespace

/// What an insert learns from the buckets that a search passes, from the home on.
struct Shard::Probe {
  struct EmptySlot {
    std::size_t position;  ///< In slots from the start of the home.
    Word seen;
  };

  void note(std::size_t distance, const Bucket& bucket) {
    if (distance == 0) *this = Probe{.header = bucket.header};
    buckets = distance + 1;
    for (std::size_t i = 0; i < kBucketSlots; ++i) {
      const Word slot = bucket.slots[i];
      const std::size_t position = distance * kBucketSlots + i;
      if ((SlotFormat::tag(slot) & SlotFormat::kDisplaced) != 0) reach = distance;
      if (SlotFormat::is_empty(slot) &&
          (!empty_slot || position == std::bit_cast<BucketHeader>(header).insert_slot)) {
        empty_slot = {position, slot};
      }
    }
  }

  Word header = 0;
  std::size_t buckets = 0;
  std::size_t reach = 0;                     ///< No key of this home lies further.
  std::optional<EmptySlot> empty_slot = {};  ///< The header's slot if that is empty, or the first.
};

Shard::Shard(const allocator::Pool& pool, RemoteSpan<Bucket> index, RemoteSpan<Word> memory)
    : pool_(pool), node_(pool.node()), index_(index), records_(node_, memory), allocators_(node_) {}

RecordAllocator& Shard::my_allocator() {
  std::unique_ptr<RecordAllocator>& space = allocators_.mine();
  if (!space) space = std::make_unique<RecordAllocator>(pool_, host());
  return *space;
}

/// The words of a bucket may be read in any order. A key that is present throughout stays in one
/// slot, within every `reach` that the header has. So if the search misses a key, the key was
/// absent at some moment of it.
template <class Passed>
std::optional<Shard::Entry> Shard::find(Scratch& scratch, const Key& key, Fields fields,
                                        Purpose purpose, Passed passed) {
  const auto to_swap = purpose == Purpose::kSwap ? std::optional(key.text) : std::nullopt;
  for (std::size_t distance = 0, reach = 0; distance <= reach; ++distance) {
    const Remote<Bucket> at = bucket(key.home, distance);
    Bucket copy = node_.read(at);
    if (distance == 0) reach = std::bit_cast<BucketHeader>(copy.header).reach;
    for (std::size_t i = 0; i < kBucketSlots; ++i) {
      for (Word& seen = copy.slots[i]; may_hold(seen, tag_of(key, distance));) {
        const SlotRead slot_read = {slot(at, i), seen};
        const std::optional<Record> record = records_.read(scratch, slot_read, fields, to_swap);
        if (record && record->key == key.text) return Entry{slot_read, *record};
        if (record) break;
        seen = node_.read(slot_read.slot);
      }
    }
    passed(distance, copy);
  }
  return std::nullopt;
}

std::optional<std::string_view> Shard::get(Scratch& scratch, const Key& key) {
  const std::optional<Entry> entry =
      find(scratch, key, Fields::kKeyAndValue, Purpose::kRead, kIgnore);
  return entry ? std::optional(entry->record.value) : std::nullopt;
}

WriteStatus Shard::write(Scratch& scratch, const Key& key, std::string_view value,
                         const Condition& when) {
  RecordAllocator& space = my_allocator();
  const Allocator::Scope scope(space.allocator());
  for (;;) {
    scratch.extents().clear();
    const WriteStatus outcome = attempt_write(scratch, space, key, value, when);
    if (outcome == WriteStatus::kNoRoom && recover(scratch, pool_.dead_on(host()))) continue;
    if (outcome != WriteStatus::kDone && !scratch.extents().empty())
      space.release(scratch.extents());
    node_.global_fence(host());  // or another thread's later call overtakes the last atomic
    return outcome;
  }
}

/// Leaves the extents that it has allocated in `scratch.extents()`.
WriteStatus Shard::attempt_write(Scratch& scratch, RecordAllocator& space, const Key& key,
                                 std::string_view value, const Condition& when) {
  const Fields fields = when.with_value ? Fields::kKeyAndValue : Fields::kKey;
  std::vector<Extent>& fresh = scratch.extents();
  Word earlier_header = 0;  // every header started as zero, before this call
  for (Probe probe;;) {
    const std::optional<Entry> entry =
        find(scratch, key, fields, Purpose::kSwap,
             [&](std::size_t at, const Bucket& copy) { probe.note(at, copy); });
    if (!when.allows(entry ? std::optional(entry->record.value) : std::nullopt)) {
      if (is_stale(entry)) continue;
      return WriteStatus::kRefused;
    }
    if (!entry) {
      // One get may read the slots before the header, so an earlier get must have seen this header.
      if (std::exchange(earlier_header, probe.header) != probe.header) continue;
      if (!find_empty_slot(key, probe)) return WriteStatus::kIndexFull;
    }
    if (fresh.empty() && space.take(Records::words_for(key.text, value), fresh)) {
      records_.write(scratch, key.text, value);
    }
    if (fresh.empty()) {
      if (!is_stale(entry)) return WriteStatus::kNoRoom;
    } else if (entry ? overwrite(space, *entry, fresh[0]) : insert(key, probe, fresh[0])) {
      return WriteStatus::kDone;
    }
  }
}

/// Reads the slot again, for a write that ends without the swap that would have confirmed its read.
bool Shard::is_stale(const std::optional<Entry>& entry) {
  return entry && !entry->record.is_confirmed &&
         node_.read(entry->slot_read.slot) != entry->slot_read.seen;
}

/// Swaps the entry's slot to `desired`. If that succeeds, the thread has the old record reserved.
bool Shard::unlink(RecordAllocator& space, const Entry& entry, Word desired) {
  const auto is_there = [&] { return node_.read(entry.slot_read.slot) == entry.slot_read.seen; };
  return space.allocator().reserve(entry.record.extents(), is_there) &&
         replace(entry.slot_read, desired);
}

bool Shard::overwrite(RecordAllocator& space, const Entry& entry, Extent record) {
  const Word seen = entry.slot_read.seen;
  if (!unlink(space, entry, records_.format().filled(seen, SlotFormat::tag(seen), record))) {
    return false;
  }
  space.recycle(entry.record.extents());
  return true;
}

bool Shard::find_empty_slot(const Key& key, Probe& probe) {
  while (!probe.empty_slot && probe.buckets < std::min(kMaxProbes, index_.size())) {
    probe.note(probe.buckets, node_.read(bucket(key.home, probe.buckets)));
  }
  return probe.empty_slot.has_value();
}

bool Shard::insert(const Key& key, const Probe& probe, Extent record) {
  const auto [position, seen] = probe.empty_slot.value_or(Probe::EmptySlot{});
  const std::size_t distance = position / kBucketSlots;
  auto header = std::bit_cast<BucketHeader>(probe.header);
  header.reach = static_cast<std::uint8_t>(std::max(probe.reach, distance));
  header.insert_slot = static_cast<std::uint16_t>(position);
  ++header.version;
  const SlotRead old_header = {bucket(key.home).member(&Bucket::header), probe.header};
  const SlotRead insert_slot = {slot(bucket(key.home, distance), position % kBucketSlots), seen};
  return replace(old_header, std::bit_cast<Word>(header)) &&
         replace(insert_slot, records_.format().filled(seen, tag_of(key, distance), record));
}

bool Shard::replace(SlotRead slot_read, Word desired) {
  return node_.compare_swap(slot_read.slot, slot_read.seen, desired) == slot_read.seen;
}

bool Shard::erase(Scratch& scratch, const Key& key) {
  RecordAllocator& space = my_allocator();
  const Allocator::Scope scope(space.allocator());
  while (const auto entry = find(scratch, key, Fields::kKey, Purpose::kSwap, kIgnore)) {
    if (!unlink(space, *entry, records_.format().emptied(entry->slot_read.seen))) continue;
    space.release(entry->record.extents());
    node_.global_fence(host());  // or another thread's later call overtakes the last atomic
    return true;
  }
  return false;
}

void Shard::for_each_slot(const std::function<void(SlotRead)>& visit) {
  std::vector<Bucket> copies;
  for (std::size_t first = 0; first < index_.size(); first += kVisitStride) {
    copies.resize(std::min(kVisitStride, index_.size() - first));
    node_.read(copies, index_.subspan(first, copies.size()));
    for (std::size_t i = 0; i < copies.size() * kBucketSlots; ++i) {
      const Word seen = copies[i / kBucketSlots].slots[i % kBucketSlots];
      if (SlotFormat::is_empty(seen)) continue;
      visit({slot(index_[first + i / kBucketSlots], i % kBucketSlots), seen});
    }
  }
}

void Shard::for_each(Scratch& scratch, const std::function<void(const Record&)>& visit) {
  for_each_slot([&](SlotRead slot_read) {
    for (; !SlotFormat::is_empty(slot_read.seen); slot_read.seen = node_.read(slot_read.slot)) {
      if (const auto record = records_.read(scratch, slot_read, Fields::kKeyAndValue)) {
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
      const std::optional<Record> record = records_.read(scratch, slot_read, Fields::kKey);
      if (!record) return;
      for (const Extent extent : record->extents()) garbage.remove(extent);
    });
  });
}

}  // namespace farside::kv
