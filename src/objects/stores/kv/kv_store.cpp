#include "farside/objects/kv_store.hpp"

#include <fmt/format.h>

#include "farside/objects/detail/arguments.hpp"
#include "objects/stores/kv/shards.hpp"

namespace farside {
namespace {

/// Also checks the options. The kind omits the hosts, since the store's regions compare those.
std::string store_kind(const Node& node, std::string_view name, const KvOptions& options) {
  detail::check_option(name, "entries_per_host", options.entries_per_host, 1,
                       KvStore::kMaxEntriesPerHost);
  detail::check_option(name, "bytes_per_host", options.bytes_per_host, kv::kGranuleBytes,
                       KvStore::kMaxBytesPerHost);
  const std::size_t inline_bytes = kv::inline_bytes_of(node, options);
  detail::check_option(name, "inline_bytes", inline_bytes, 0, KvStore::kMaxInlineBytes);
  placement::check_topology(node, name, options.topology);
  return fmt::format("KvStore(entries_per_host={}, bytes_per_host={}, inline_bytes={}{})",
                     options.entries_per_host, options.bytes_per_host, inline_bytes,
                     options.topology ? ", topology=" + options.topology->signature() : "");
}

void check_key(const Object& store, std::string_view key) {
  detail::check_size(store, "key", key.size(), KvStore::kMaxKeyBytes);
}

void check_entry(const Object& store, std::string_view key, std::string_view value) {
  check_key(store, key);
  detail::check_size(store, "value", value.size(), KvStore::kMaxValueBytes);
}

bool write_entry(const Object& store, kv::Shards& shards, const kv::Key& key,
                 std::string_view value, const kv::Condition& when) {
  check_entry(store, key.text, value);
  kv::Shard& shard = shards[key.shard];
  const kv::WriteStatus outcome = shards.with_scratch(
      [&](kv::Scratch& scratch) { return shard.write(scratch, key, value, when); });
  if (outcome == kv::WriteStatus::kDone) return true;
  if (outcome == kv::WriteStatus::kRefused) return false;
  throw StoreFullError(fmt::format(
      "\"{}\" is full: rank {} has no room for an entry of {} bytes; erase some, or raise {}",
      store.name(), shard.host(), key.text.size() + value.size(),
      outcome == kv::WriteStatus::kNoRoom ? "bytes_per_host" : "entries_per_host"));
}

}  // namespace

KvStore::KvStore(Node& node, std::string_view name, const KvOptions& options, Where where)
    : object_(node, name, store_kind(node, name, options), options.participants, where),
      shards_(std::make_unique<kv::Shards>(object_, options, where)) {}

KvStore::~KvStore() = default;

std::optional<std::string> KvStore::get(std::string_view key, Where where) {
  std::string value;
  if (!get(key, value, where)) return std::nullopt;
  return value;
}

bool KvStore::get(std::string_view key, std::string& value, Where where) {
  const kv::Key at = shards_->locate(key);
  Call call(object_, "get", where, {at.hash});
  check_key(object_, key);
  const std::optional<std::string_view> found = shards_->with_scratch(
      [&](kv::Scratch& scratch) { return (*shards_)[at.shard].get(scratch, at); });
  if (found) value.assign(*found);
  return call.returns(found.has_value());
}

std::vector<std::optional<std::string>> KvStore::get_many(std::span<const std::string_view> keys,
                                                          Where where) {
  const Call call(object_, "get_many", where, {keys.size()});
  for (const std::string_view key : keys) check_key(object_, key);
  return shards_->get_many(keys);
}

void KvStore::put_many(std::span<const Entry> entries, Where where) {
  const Call call(object_, "put_many", where, {entries.size()});
  for (const auto& [key, value] : entries) check_entry(object_, key, value);
  while (!entries.empty()) {
    for (const auto& [key, value] : shards_->put_some(entries)) {
      write_entry(object_, *shards_, key, value, {});
    }
  }
}

void KvStore::put(std::string_view key, std::string_view value, Where where) {
  const kv::Key at = shards_->locate(key);
  const Call call(object_, "put", where, {at.hash, value.size()});
  write_entry(object_, *shards_, at, value, {});
}

bool KvStore::insert(std::string_view key, std::string_view value, Where where) {
  const kv::Key at = shards_->locate(key);
  Call call(object_, "insert", where, {at.hash, value.size()});
  return call.returns(write_entry(object_, *shards_, at, value, {.if_present = false}));
}

bool KvStore::compare_and_set(std::string_view key, std::string_view expected,
                              std::string_view desired, Where where) {
  const kv::Key at = shards_->locate(key);
  Call call(object_, "compare_and_set", where, {at.hash, expected.size(), desired.size()});
  return call.returns(
      write_entry(object_, *shards_, at, desired, {.if_absent = false, .with_value = expected}));
}

bool KvStore::erase(std::string_view key, Where where) {
  const kv::Key at = shards_->locate(key);
  Call call(object_, "erase", where, {at.hash});
  check_key(object_, key);
  return call.returns(shards_->with_scratch(
      [&](kv::Scratch& scratch) { return (*shards_)[at.shard].erase(scratch, at); }));
}

void KvStore::for_each(const Visitor& visit, Where where) {
  const Call call(object_, "for_each", where);
  for (const Rank host : hosts()) for_each_on(host, visit, where);
}

void KvStore::for_each_on(Rank host, const Visitor& visit, Where where) {
  const Call call(object_, "for_each_on", where, {static_cast<Word>(host)});
  std::string key;  // copies, since the visitor may call the store
  std::string value;
  kv::Shard& shard = (*shards_)[placement::index_of_host(object_, hosts(), host)];
  if (!visit) throw UsageError(fmt::format("the visitor of \"{}\" is empty", object_.name()));
  shards_->with_scratch([&](kv::Scratch& scratch) {
    shard.for_each(scratch, [&](const kv::Record& record) {
      visit(key.assign(record.key), value.assign(record.value));
    });
  });
}

const Ranks& KvStore::hosts() const { return shards_->hosts(); }

Rank KvStore::host_of(std::string_view key) const { return hosts()[shards_->locate(key).shard]; }

std::string KvStore::key_for(Rank owner, std::string_view name) const {
  if (owner < 0 || owner >= object_.node().size()) {
    throw RangeError(fmt::format("rank {} cannot own a key of \"{}\": the job has {} nodes", owner,
                                 object_.name(), object_.node().size()));
  }
  return kv::Router::key_for(owner, name);
}

}  // namespace farside
