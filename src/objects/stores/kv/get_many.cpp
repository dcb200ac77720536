// The usual course of a get, for many keys in step: all their home buckets, then the record of each
// one's first candidate, then those slots again. A key that takes another course is got by itself.

#include "farside/detail/prefetch.hpp"
#include "objects/stores/kv/shards.hpp"

namespace farside::kv {
namespace {

struct Lookup {
  Key key;
  Shard* shard = nullptr;
  LocalSpan<Word> lane;
  bool absent = false;
  Sighting candidate;  // null if there is none
  LocalSpan<Word> front;

  [[nodiscard]] Local<Bucket> bucket() const {
    return lane.subspan(0, sizeof(Bucket) / sizeof(Word)).as<Bucket>()[0];
  }
  [[nodiscard]] Local<Word> slot_again() const { return lane[kMaxFrontWords]; }
};

void fetch_buckets(Node& node, std::span<Lookup> lookups) {
  const Batch batch(node);
  Work work;
  for (const Lookup& lookup : lookups) {
    work |= node.get(lookup.bucket(), lookup.shard->bucket(lookup.key.home));
  }
  node.wait(work);
}

void choose_candidate(const Node& node, Lookup& lookup) {
  const Bucket bucket = lookup.bucket().load();
  for (std::size_t i = 0; i < kBucketSlots; ++i) {
    if (!Shard::may_hold(bucket.slots[i], lookup.key.fingerprint)) continue;
    lookup.candidate = {Shard::slot(lookup.shard->bucket(lookup.key.home), i), bucket.slots[i]};
    const RemoteSpan<Word> front = lookup.shard->records().front(bucket.slots[i]);
    detail::prefetch_for_get(node, front[0]);
    detail::prefetch_for_get(node, front[front.size() - 1]);
    return;
  }
  lookup.absent = std::bit_cast<Gate>(bucket.gate).reach == 0;
}

void fetch_candidates(Node& node, std::span<Lookup> lookups) {
  const Batch batch(node);
  Work work;
  for (Lookup& lookup : lookups) {
    if (!lookup.candidate.slot) continue;
    const RemoteSpan<Word> from = lookup.shard->records().front(lookup.candidate.seen);
    lookup.front = lookup.lane.subspan(0, from.size());
    work |= node.get(lookup.front, from);
  }
  for (auto lookup = lookups.begin(); lookup != lookups.end(); ++lookup) {
    if (!lookup->candidate.slot) continue;
    const bool fenced = std::any_of(lookups.begin(), lookup, [&](const Lookup& earlier) {
      return earlier.candidate.slot && earlier.shard == lookup->shard;
    });
    if (!fenced) node.remote_fence(lookup->shard->host());  // or a slot is read before its record
    work |= node.get(lookup->slot_again(), lookup->candidate.slot);
  }
  node.wait(work);
}

std::optional<std::string_view> value_of(Scratch& scratch, const Lookup& lookup) {
  if (lookup.absent) return std::nullopt;
  if (lookup.candidate.slot && lookup.slot_again().load() == lookup.candidate.seen) {
    lookup.front.load(scratch.record(lookup.front.size()));
    const std::optional<Record> record = lookup.shard->records().read_on(
        scratch, lookup.candidate, Reading::kKeyAndValue, lookup.front.size());
    if (record && record->key == lookup.key.text) return record->value;
  }
  return lookup.shard->get(scratch, lookup.key);
}

}  // namespace

void Shards::get_many(Scratch& scratch, std::span<const std::string_view> keys,
                      std::span<std::optional<std::string>> values) {
  std::array<Lookup, Scratch::kLanes> all;
  const std::span<Lookup> lookups(all.data(), keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    lookups[i].key = locate(keys[i]);
    lookups[i].shard = &shards_[lookups[i].key.shard];
    lookups[i].lane = scratch.lane(i);
    detail::prefetch_for_get(node_, Shard::slot(lookups[i].shard->bucket(lookups[i].key.home), 0));
  }
  fetch_buckets(node_, lookups);
  for (Lookup& lookup : lookups) choose_candidate(node_, lookup);
  fetch_candidates(node_, lookups);
  for (std::size_t i = 0; i < keys.size(); ++i) values[i] = value_of(scratch, lookups[i]);
}

}  // namespace farside::kv
