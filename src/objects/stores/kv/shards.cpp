#include "objects/stores/kv/shards.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <random>

#include "objects/stores/kv/searches.hpp"

namespace farside::kv {
namespace {

constexpr std::size_t kEntriesPerBucket = 3;     // so that under 1% of keys lie outside their home
constexpr std::size_t kDefaultInlineBytes = 88;  // so that a bucket is 8 cache lines

// Puts that are tried together have both their old and their new room, so they are bounded.
constexpr std::size_t kMostPuts = 2048;
constexpr std::size_t kMostPutGranules = std::size_t{1} << 16;
constexpr std::size_t kPutsPerHost = 16;          // they take at most 1 granule in this many
constexpr std::size_t kLongestBatchedPut = 1024;  // in granules

bool is_checked(const Node& node) { return node.fabric() == "check"; }

/// The checker cannot follow a random number, and nobody there chooses values to collide.
Word draw_secret(const Node& node) {
  if (is_checked(node)) return 0;
  std::random_device device;
  return std::uniform_int_distribution<Word>(1)(device);
}

/// The different keys of a batch, numbered in the order of their first use.
class KeySet {
 public:
  explicit KeySet(std::size_t most) : table_(std::bit_ceil(2 * most)) { keys_.reserve(most); }

  /// Returns the key's number.
  std::size_t add(const Key& key) {
    for (std::size_t at = key.hash;; ++at) {
      std::size_t& entry = table_[at & (table_.size() - 1)];
      if (entry == 0) {
        keys_.push_back(key);
        return (entry = keys_.size()) - 1;
      }
      const Key& known = keys_[entry - 1];
      if (known.hash == key.hash && known.text == key.text) return entry - 1;
    }
  }

  [[nodiscard]] std::span<const Key> keys() const { return keys_; }

 private:
  std::vector<Key> keys_;
  std::vector<std::size_t> table_;  ///< A key's number plus 1, or 0.
};

}  // namespace

std::size_t inline_bytes_of(const Node& node, const KvOptions& options) {
  return options.inline_bytes.value_or(is_checked(node) ? 0 : kDefaultInlineBytes);
}

Shards::Shards(const Object& store, const KvOptions& options, Where where)
    : node_(store.node()),
      router_(placement::choose_hosts(store, options.hosts,
                                      options.topology ? options.topology->hosts() : Ranks()),
              options.topology),
      format_(inline_bytes_of(node_, options)),
      buckets_(divide_up(options.entries_per_host, kEntriesPerBucket)),
      index_(store, "index", buckets_ * format_.words(), {.hosts = hosts()}, where),
      records_(store, "records", options.bytes_per_host / kGranuleBytes * kGranuleWords,
               {.hosts = hosts()}, where),
      pool_(store, options.bytes_per_host / kGranuleBytes, hosts(), where),
      scratch_(node_) {
  const Word secret = draw_secret(node_);
  shards_.reserve(hosts().size());
  for (const Rank host : hosts()) {
    shards_.emplace_back(pool_, Index(node_, index_.span_on(host), format_, secret),
                         records_.span_on(host));
  }
}

/// The hash's top 32 bits choose the bucket, the next 24 the host, and the lowest the fingerprint.
Key Shards::locate(std::string_view key) const {
  const Word hash = XXH3_64bits(key.data(), key.size());
  return {.text = key,
          .hash = hash,
          .shard = router_.shard_of(key, hash),
          .home = (hash >> 32) * buckets_ >> 32,
          .fingerprint = hash & fingerprint_mask_};
}

/// A repeated key is fetched once.
std::vector<std::optional<std::string>> Shards::get_many(std::span<const std::string_view> keys) {
  KeySet different(keys.size());
  std::vector<std::size_t> numbers(keys.size());
  std::vector<std::size_t> first_use;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    numbers[i] = different.add(locate(keys[i]));
    if (numbers[i] == first_use.size()) first_use.push_back(i);
  }
  std::vector<std::optional<std::string>> values(keys.size());
  with_scratch([&](Scratch& scratch) {
    search_many(node_, shards_, scratch, different.keys(), {},
                [&](std::size_t number, const Search& search) {
                  if (const auto& entry = search.entry())
                    values[first_use[number]].emplace(entry->record.value);
                });
  });
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (first_use[numbers[i]] != i) values[i] = values[first_use[numbers[i]]];
  }
  return values;
}

/// Only the last value of a repeated key is put, since it would overwrite the others at once.
std::vector<Put> Shards::put_some(std::span<const KvStore::Entry>& entries) {
  const std::size_t most = std::min(kMostPutGranules, pool_.granules() / kPutsPerHost);
  KeySet different(std::min(kMostPuts, entries.size()));
  std::vector<Put> puts;
  for (std::size_t total = 0; !entries.empty() && puts.size() < kMostPuts;) {
    const auto& [key, value] = entries.front();
    const std::size_t granules = divide_up(Records::words_for(key, value), kGranuleWords);
    total += granules > kLongestBatchedPut ? most + 1 : granules;
    if (total > most && !puts.empty()) break;
    const Put put = {locate(key), value};
    const std::size_t number = different.add(put.key);
    (number == puts.size() ? puts.emplace_back() : puts[number]) = put;
    entries = entries.subspan(1);
  }
  // A try that gets few of them done is not repeated, since the host is then nearly full.
  for (std::size_t limit = puts.size(); puts.size() > 1 && puts.size() <= limit;) {
    limit = puts.size() * 7 / 8;
    puts = with_scratch([&](Scratch& scratch) { return try_puts(node_, shards_, scratch, puts); });
  }
  return puts;
}

}  // namespace farside::kv
