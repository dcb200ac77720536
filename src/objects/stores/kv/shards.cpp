#include "objects/stores/kv/shards.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "farside/detail/prefetch.hpp"

namespace farside::kv {
namespace {

constexpr std::size_t kEntriesPerBucket = 3;  // so that under 1% of keys lie outside their home

/// The state of the get of one key.
struct Lookup {
  Key key;
  Shard* shard = nullptr;
  LocalSpan<Word> get_buffer;
  bool absent = false;
  SlotRead candidate;  // null if there is none
  LocalSpan<Word> prefix;

  [[nodiscard]] Local<Bucket> bucket() const {
    return get_buffer.subspan(0, sizeof(Bucket) / sizeof(Word)).as<Bucket>()[0];
  }
  [[nodiscard]] Local<Word> slot_again() const { return get_buffer[kMaxPrefixWords]; }
};

void fetch_buckets(Node& node, std::span<Lookup> lookups) {
  const Batch batch(node);
  Work work;
  for (const Lookup& lookup : lookups) {
    work |= node.get(lookup.bucket(), lookup.shard->bucket(lookup.key.home));
  }
  node.wait(work);  // or the buffers are loaded before the gets land
}

void choose_candidate(const Node& node, Lookup& lookup) {
  const Bucket bucket = lookup.bucket().load();
  for (std::size_t i = 0; i < kBucketSlots; ++i) {
    if (!Shard::may_hold(bucket.slots[i], lookup.key.fingerprint)) continue;
    lookup.candidate = {Shard::slot(lookup.shard->bucket(lookup.key.home), i), bucket.slots[i]};
    const RemoteSpan<Word> prefix = lookup.shard->records().prefix(bucket.slots[i]);
    detail::prefetch_for_get(node, prefix[0]);
    detail::prefetch_for_get(node, prefix[prefix.size() - 1]);
    return;
  }
  lookup.absent = std::bit_cast<BucketHeader>(bucket.header).reach == 0;
}

void fetch_candidates(Node& node, std::span<Lookup> lookups) {
  const Batch batch(node);
  Work work;
  for (Lookup& lookup : lookups) {
    if (!lookup.candidate.slot) continue;
    const RemoteSpan<Word> from = lookup.shard->records().prefix(lookup.candidate.seen);
    lookup.prefix = lookup.get_buffer.subspan(0, from.size());
    work |= node.get(lookup.prefix, from);
  }
  for (auto lookup = lookups.begin(); lookup != lookups.end(); ++lookup) {
    if (!lookup->candidate.slot) continue;
    const bool fenced = std::any_of(lookups.begin(), lookup, [&](const Lookup& earlier) {
      return earlier.candidate.slot && earlier.shard == lookup->shard;
    });
    if (!fenced) node.remote_fence(lookup->shard->host());  // or a slot is read before its record
    work |= node.get(lookup->slot_again(), lookup->candidate.slot);
  }
  node.wait(work);  // or the buffers are loaded before the gets land
}

std::optional<std::string_view> value_of(Scratch& scratch, const Lookup& lookup) {
  if (lookup.absent) return std::nullopt;
  if (lookup.candidate.slot && lookup.slot_again().load() == lookup.candidate.seen) {
    lookup.prefix.load(scratch.record(lookup.prefix.size()));
    const std::optional<Record> record = lookup.shard->records().read_rest(
        scratch, lookup.candidate, Fields::kKeyAndValue, lookup.prefix.size());
    if (record && record->key == lookup.key.text) return record->value;
  }
  return lookup.shard->get(scratch, lookup.key);
}

}  // namespace

Shards::Shards(const Object& store, const KvOptions& options, Where where)
    : node_(store.node()),
      router_(placement::choose_hosts(store, options.hosts,
                                      options.topology ? options.topology->hosts() : Ranks()),
              options.topology),
      index_(store, "index", divide_up(options.entries_per_host, kEntriesPerBucket),
             {.hosts = hosts()}, where),
      records_(store, "records", options.bytes_per_host / kGranuleBytes * kGranuleWords,
               {.hosts = hosts()}, where),
      pool_(store, options.bytes_per_host / kGranuleBytes, hosts(), where),
      scratch_(node_) {
  shards_.reserve(hosts().size());
  for (const Rank host : hosts()) {
    shards_.emplace_back(pool_, index_.span_on(host), records_.span_on(host));
  }
}

/// The hash's top 32 bits choose the bucket, the next 24 the host, and the lowest the fingerprint.
Key Shards::locate(std::string_view key) const {
  const Word hash = XXH3_64bits(key.data(), key.size());
  return {.text = key,
          .hash = hash,
          .shard = router_.shard_of(key, hash),
          .home = (hash >> 32) * index_.size() >> 32,
          .fingerprint = hash & fingerprint_mask_};
}

/// Takes each step of a usual get for all keys together: their home buckets, then the record of
/// each one's first candidate, then those slots again. A key that needs other steps falls back to a
/// single get.
void Shards::get_many(Scratch& scratch, std::span<const std::string_view> keys,
                      std::span<std::optional<std::string>> values) {
  std::array<Lookup, Scratch::kMaxGets> all;
  const std::span<Lookup> lookups(all.data(), keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    lookups[i].key = locate(keys[i]);
    lookups[i].shard = &shards_[lookups[i].key.shard];
    lookups[i].get_buffer = scratch.get_buffer(i);
    detail::prefetch_for_get(node_, Shard::slot(lookups[i].shard->bucket(lookups[i].key.home), 0));
  }
  fetch_buckets(node_, lookups);
  for (Lookup& lookup : lookups) choose_candidate(node_, lookup);
  fetch_candidates(node_, lookups);
  for (std::size_t i = 0; i < keys.size(); ++i) values[i] = value_of(scratch, lookups[i]);
}

}  // namespace farside::kv
