#include "objects/stores/kv/shards.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "farside/objects/detail/roles.hpp"

namespace farside::kv {
namespace {

constexpr std::size_t kEntriesPerBucket = 3;  // so that under 1% of keys lie outside their home

Ranks hosts_of(const Object& store, const KvOptions& options) {
  const Ranks preferred = options.topology ? options.topology->hosts() : Ranks{};
  Ranks hosts = options.hosts.empty() ? preferred : options.hosts;
  if (hosts.empty()) return store.participants();
  for (const Rank host : hosts) detail::participant(store, "host", host);
  std::ranges::sort(hosts);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  for (const Rank peer : preferred) {
    if (std::ranges::binary_search(hosts, peer)) continue;
    throw UsageError(
        fmt::format("the topology of \"{}\" prefers rank {}, which is not among its hosts",
                    store.name(), peer));
  }
  return hosts;
}

}  // namespace

Shards::Shards(const Object& store, const KvOptions& options, Where where)
    : node_(store.node()),
      router_(hosts_of(store, options), options.topology),
      fingerprint_mask_((Word{1} << options.fingerprint_bits) - 1),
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

/// The hash's top 32 bits choose the bucket, the next 24 the host, and the lowest are kept.
Key Shards::locate(std::string_view key) const {
  const Word hash = XXH3_64bits(key.data(), key.size());
  return {.text = key,
          .hash = hash,
          .shard = router_.shard_of(key, hash),
          .home = (hash >> 32) * index_.size() >> 32,
          .fingerprint = hash & fingerprint_mask_};
}

}  // namespace farside::kv
