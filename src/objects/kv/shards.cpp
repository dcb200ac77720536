#include "objects/kv/shards.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "farside/objects/detail/roles.hpp"

namespace farside::kv {
namespace {

constexpr std::size_t kEntriesPerBucket = 3;  // so that under 1% of keys lie outside their home

Ranks hosts_of(const Object& store, Ranks hosts) {
  if (hosts.empty()) return store.participants();
  for (const Rank host : hosts) detail::participant(store, "host", host);
  std::ranges::sort(hosts);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  return hosts;
}

}  // namespace

Shards::Shards(const Object& store, const KvOptions& options, Where where)
    : node_(store.node()),
      hosts_(hosts_of(store, options.hosts)),
      fingerprint_mask_((Word{1} << options.fingerprint_bits) - 1),
      index_(store, "index", divide_up(options.entries_per_host, kEntriesPerBucket),
             {.hosts = hosts_}, where),
      records_(store, "records", options.bytes_per_host / kGranuleBytes * kGranuleWords,
               {.hosts = hosts_}, where),
      bitmap_(store, "bitmap", Heap::bitmap_words(options.bytes_per_host / kGranuleBytes),
              {.hosts = hosts_}, where),
      scratch_(node_) {
  shards_.reserve(hosts_.size());
  for (const Rank host : hosts_) {
    shards_.emplace_back(node_, index_.span_on(host), records_.span_on(host),
                         bitmap_.span_on(host));
  }
}

/// The hash's top 32 bits choose the bucket, the next 24 the host, and the lowest are kept.
Key Shards::locate(std::string_view key) const {
  const Word hash = XXH3_64bits(key.data(), key.size());
  return {.text = key,
          .hash = hash,
          .shard = ((hash >> 8) & 0xff'ffff) * hosts_.size() >> 24,
          .home = (hash >> 32) * index_.size() >> 32,
          .fingerprint = hash & fingerprint_mask_};
}

}  // namespace farside::kv
