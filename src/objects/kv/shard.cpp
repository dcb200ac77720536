// Two threads that both find a key absent must not put it into two slots. So the gate of its home
// names one slot, the opening, and an insert goes only there. A thread reads the gate, then looks
// for the key, then swaps in a new version of the gate, and then swaps the opening. It moves the
// opening only if it saw that slot full, which defeats any earlier thread still aiming at it.

#include "objects/kv/shard.hpp"

#include <utility>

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

Shard::Shard(Node& node, RemoteSpan<Bucket> index, RemoteSpan<Word> memory, RemoteSpan<Word> bitmap)
    : node_(node), index_(index), records_(node, memory, bitmap) {}

/// The words of a bucket may be read in any order. A key that is present throughout is in one slot
/// throughout, and within every reach, so a search that misses it has overlapped its absence.
template <class Passed>
std::optional<Shard::Entry> Shard::find(Scratch& scratch, const Key& key, Reading reading,
                                        Passed passed) {
  for (std::size_t distance = 0, reach = 0; distance <= reach; ++distance) {
    const Remote<Bucket> at = bucket(key.home, distance);
    Bucket copy = node_.read(at);
    if (distance == 0) reach = std::bit_cast<Gate>(copy.gate).reach;
    for (std::size_t i = 0; i < kBucketSlots; ++i) {
      for (Word& seen = copy.slots[i]; may_hold(seen, tag_of(key, distance));) {
        const Sighting sighting = {slot(at, i), seen};
        const std::optional<Record> record = records_.read(scratch, sighting, reading);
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
  const std::optional<Entry> entry = find(scratch, key, Reading::kKeyAndValue, kIgnore);
  return entry ? std::optional(entry->record.value) : std::nullopt;
}

Written Shard::write(Scratch& scratch, const Key& key, std::string_view value,
                     const Condition& when) {
  const Reading reading = when.with_value ? Reading::kKeyAndValue : Reading::kKey;
  std::optional<Placement> fresh;
  const auto end = [&](Written outcome) {
    if (fresh && outcome != Written::kYes) records_.release(scratch, *fresh);
    node_.global_fence(host());  // or another thread's later call overtakes the last atomic
    return outcome;
  };

  Word earlier_gate = 0;  // as every gate was before this call
  for (Survey survey;;) {
    const std::optional<Entry> entry = find(
        scratch, key, reading, [&](std::size_t at, const Bucket& copy) { survey.note(at, copy); });
    const bool allowed =
        entry ? when.if_present && (!when.with_value || *when.with_value == entry->record.value)
              : when.if_absent;
    if (!allowed) return end(Written::kRefused);
    if (!entry) {
      // One get may read the slots before the gate, so the gate must be known from an earlier one.
      if (std::exchange(earlier_gate, survey.gate) != survey.gate) continue;
      if (!find_vacancy(key, survey)) return end(Written::kIndexFull);
    }

    if (!fresh) fresh = records_.write(scratch, key.text, value);
    if (!fresh) return end(Written::kHeapFull);
    if (entry) {
      const Word seen = entry->sighting.seen;
      const Word next = records_.format().filled(seen, SlotFormat::tag(seen), fresh->first);
      if (!replace(entry->sighting, next)) continue;
      records_.recycle(scratch, entry->record.placement);
      return end(Written::kYes);
    }
    if (insert(key, survey, fresh->first)) return end(Written::kYes);
  }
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
  while (const std::optional<Entry> entry = find(scratch, key, Reading::kKey, kIgnore)) {
    if (!replace(entry->sighting, records_.format().emptied(entry->sighting.seen))) continue;
    records_.release(scratch, entry->record.placement);
    node_.global_fence(host());  // as after a write
    return true;
  }
  return false;
}

void Shard::for_each(Scratch& scratch, const std::function<void(const Record&)>& visit) {
  std::vector<Bucket> copies;
  for (std::size_t first = 0; first < index_.size(); first += kVisitStride) {
    copies.resize(std::min(kVisitStride, index_.size() - first));
    node_.read(copies, index_.subspan(first, copies.size()));
    for (std::size_t i = 0; i < copies.size() * kBucketSlots; ++i) {
      Sighting sighting = {slot(index_[first + i / kBucketSlots], i % kBucketSlots),
                           copies[i / kBucketSlots].slots[i % kBucketSlots]};
      for (; !SlotFormat::is_empty(sighting.seen); sighting.seen = node_.read(sighting.slot)) {
        if (const auto record = records_.read(scratch, sighting, Reading::kKeyAndValue)) {
          visit(*record);
          break;
        }
      }
    }
  }
}

}  // namespace farside::kv
