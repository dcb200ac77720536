// Two threads that both find a key absent must not put it into two slots. So the gate of its home
// names one slot, the opening, and an insert goes only there. A thread reads the gate, then looks
// for the key, then swaps in a new version of the gate, and then swaps the opening. It moves the
// opening only if it saw that slot full, which defeats any earlier thread still aiming at it.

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
struct Shard::Survey {
  struct Vacancy {
    std::size_t position;  ///< In slots from the home.
    Word seen;
  };

  void note(std::size_t distance, const Bucket& bucket) {
    if (distance == 0) *this = Survey{.gate = bucket.gate};
    buckets = distance + 1;
    for (std::size_t i = 0; i < kBucketSlots; ++i) {
      const Word slot = bucket.slots[i];
      const std::size_t position = distance * kBucketSlots + i;
      if ((SlotFormat::tag(slot) & SlotFormat::kDisplaced) != 0) reach = distance;
      if (SlotFormat::is_empty(slot) &&
          (!vacancy || position == std::bit_cast<Gate>(gate).opening)) {
        vacancy = {position, slot};
      }
    }
  }

  Word gate = 0;
  std::size_t buckets = 0;
  std::size_t reach = 0;                ///< No key of this home lies further.
  std::optional<Vacancy> vacancy = {};  ///< The opening if it is empty, or else the first.
};

Shard::Shard(const allocator::Pool& pool, RemoteSpan<Bucket> index, RemoteSpan<Word> memory)
    : pool_(pool), node_(pool.node()), index_(index), records_(node_, memory), rooms_(node_) {}

Room& Shard::my_room() {
  std::unique_ptr<Room>& room = rooms_.mine();
  if (!room) room = std::make_unique<Room>(pool_, host());
  return *room;
}

/// The words of a bucket may be read in any order. A key that is present throughout is in one slot
/// throughout, and within every reach, so a search that misses it has overlapped its absence.
template <class Passed>
std::optional<Shard::Entry> Shard::find(Scratch& scratch, const Key& key, Reading reading,
                                        Purpose purpose, Passed passed) {
  const auto to_swap = purpose == Purpose::kSwap ? std::optional(key.text) : std::nullopt;
  for (std::size_t distance = 0, reach = 0; distance <= reach; ++distance) {
    const Remote<Bucket> at = bucket(key.home, distance);
    Bucket copy = node_.read(at);
    if (distance == 0) reach = std::bit_cast<Gate>(copy.gate).reach;
    for (std::size_t i = 0; i < kBucketSlots; ++i) {
      for (Word& seen = copy.slots[i]; may_hold(seen, tag_of(key, distance));) {
        const Sighting sighting = {slot(at, i), seen};
        const std::optional<Record> record = records_.read(scratch, sighting, reading, to_swap);
        if (record && record->key == key.text) return Entry{sighting, *record};
        if (record) break;
        seen = node_.read(sighting.slot);
      }
    }
    passed(distance, copy);
  }
  return std::nullopt;
}

std::optional<std::string_view> Shard::get(Scratch& scratch, const Key& key) {
  const std::optional<Entry> entry =
      find(scratch, key, Reading::kKeyAndValue, Purpose::kRead, kIgnore);
  return entry ? std::optional(entry->record.value) : std::nullopt;
}

Written Shard::write(Scratch& scratch, const Key& key, std::string_view value,
                     const Condition& when) {
  Room& room = my_room();
  const Allocator::Scope scope(room.allocator());
  for (;;) {
    scratch.extents().clear();
    const Written outcome = attempt_write(scratch, room, key, value, when);
    if (outcome == Written::kHeapFull && recover(scratch, pool_.dead_on(host()))) continue;
    if (outcome != Written::kYes && !scratch.extents().empty()) room.release(scratch.extents());
    node_.global_fence(host());  // or another thread's later call overtakes the last atomic
    return outcome;
  }
}

/// Leaves the room that it has taken in `scratch.extents()`.
Written Shard::attempt_write(Scratch& scratch, Room& room, const Key& key, std::string_view value,
                             const Condition& when) {
  const Reading reading = when.with_value ? Reading::kKeyAndValue : Reading::kKey;
  std::vector<Extent>& fresh = scratch.extents();
  Word earlier_gate = 0;  // as every gate was before this call
  for (Survey survey;;) {
    const std::optional<Entry> entry =
        find(scratch, key, reading, Purpose::kSwap,
             [&](std::size_t at, const Bucket& copy) { survey.note(at, copy); });
    if (!when.allows(entry ? std::optional(entry->record.value) : std::nullopt)) {
      if (is_stale(entry)) continue;
      return Written::kRefused;
    }
    if (!entry) {
      // One get may read the slots before the gate, so the gate must be known from an earlier one.
      if (std::exchange(earlier_gate, survey.gate) != survey.gate) continue;
      if (!find_vacancy(key, survey)) return Written::kIndexFull;
    }
    if (fresh.empty() && room.take(Records::words_for(key.text, value), fresh)) {
      records_.write(scratch, key.text, value);
    }
    if (fresh.empty()) {
      if (!is_stale(entry)) return Written::kHeapFull;
    } else if (entry ? overwrite(room, *entry, fresh[0]) : insert(key, survey, fresh[0])) {
      return Written::kYes;
    }
  }
}

/// For a write that ends without the swap which would have confirmed what it read.
bool Shard::is_stale(const std::optional<Entry>& entry) {
  return entry && !entry->record.is_confirmed &&
         node_.read(entry->sighting.slot) != entry->sighting.seen;
}

/// If it succeeds, the thread holds the entry's record.
bool Shard::take_out(Room& room, const Entry& entry, Word desired) {
  const auto is_there = [&] { return node_.read(entry.sighting.slot) == entry.sighting.seen; };
  return room.allocator().hold(entry.record.extents(), is_there) &&
         replace(entry.sighting, desired);
}

bool Shard::overwrite(Room& room, const Entry& entry, Extent record) {
  const Word seen = entry.sighting.seen;
  if (!take_out(room, entry, records_.format().filled(seen, SlotFormat::tag(seen), record))) {
    return false;
  }
  room.recycle(entry.record.extents());
  return true;
}

bool Shard::find_vacancy(const Key& key, Survey& survey) {
  while (!survey.vacancy && survey.buckets < std::min(kMaxProbes, index_.size())) {
    survey.note(survey.buckets, node_.read(bucket(key.home, survey.buckets)));
  }
  return survey.vacancy.has_value();
}

bool Shard::insert(const Key& key, const Survey& survey, Extent record) {
  const auto [position, seen] = survey.vacancy.value_or(Survey::Vacancy{});
  const std::size_t distance = position / kBucketSlots;
  auto gate = std::bit_cast<Gate>(survey.gate);
  gate.reach = static_cast<std::uint8_t>(std::max(survey.reach, distance));
  gate.opening = static_cast<std::uint16_t>(position);
  ++gate.version;
  const Sighting old_gate = {bucket(key.home).member(&Bucket::gate), survey.gate};
  const Sighting opening = {slot(bucket(key.home, distance), position % kBucketSlots), seen};
  return replace(old_gate, std::bit_cast<Word>(gate)) &&
         replace(opening, records_.format().filled(seen, tag_of(key, distance), record));
}

bool Shard::replace(Sighting sighting, Word desired) {
  return node_.compare_swap(sighting.slot, sighting.seen, desired) == sighting.seen;
}

bool Shard::erase(Scratch& scratch, const Key& key) {
  Room& room = my_room();
  const Allocator::Scope scope(room.allocator());
  while (const auto entry = find(scratch, key, Reading::kKey, Purpose::kSwap, kIgnore)) {
    if (!take_out(room, *entry, records_.format().emptied(entry->sighting.seen))) continue;
    room.release(entry->record.extents());
    node_.global_fence(host());  // as after a write
    return true;
  }
  return false;
}

void Shard::for_each_slot(const std::function<void(Sighting)>& visit) {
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
  for_each_slot([&](Sighting sighting) {
    for (; !SlotFormat::is_empty(sighting.seen); sighting.seen = node_.read(sighting.slot)) {
      if (const auto record = records_.read(scratch, sighting, Reading::kKeyAndValue)) {
        return visit(*record);
      }
    }
  });
}

/// If a slot changes meanwhile, its writer has announced both records.
bool Shard::recover(Scratch& scratch, const Ranks& dead) {
  Room& room = my_room();
  room.release_spare();
  return room.allocator().recover(dead, [&](allocator::Garbage& garbage) {
    for_each_slot([&](Sighting sighting) {
      const std::optional<Record> record = records_.read(scratch, sighting, Reading::kKey);
      if (!record) return;
      for (const Extent extent : record->extents()) garbage.remove(extent);
    });
  });
}

}  // namespace farside::kv
