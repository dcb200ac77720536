#include "farside/objects/range_store.hpp"
#include <fmt/format.h>
#include <algorithm>

#include "farside/objects/detail/arguments.hpp"
#include "objects/memory/placement/hosts.hpp"
#include "objects/stores/range/partitions.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace farside {
namespace {

constexpr std::size_t kMaxLogBytes = std::size_t{8} << 20;
constexpr std::size_t kMaxVersions = 255;
constexpr std::size_t kMaxIndexSpacing = std::size_t{1} << 16;
constexpr std::chrono::milliseconds kMaxPatience = std::chrono::hours(24);

void check_options(const Node& node, std::string_view name, const RangeOptions& options) {
  detail::check_option(name, "number of splits", options.splits.size(), 0,
                       RangeStore::kMaxPartitions - 1);
  detail::check_option(name, "bytes_per_partition", options.bytes_per_partition,
                       RangeStore::kEntryOverhead, RangeStore::kMaxBytesPerPartition);
  detail::check_option(name, "log_bytes", options.log_bytes, 1, kMaxLogBytes);
  detail::check_option(name, "versions", options.versions, 2, kMaxVersions);
  detail::check_option(name, "stalled_readers", options.stalled_readers, 0, options.versions - 2);
  detail::check_option(name, "index_spacing", options.index_spacing, 1, kMaxIndexSpacing);
  if (options.patience.count() < 0 || options.patience > kMaxPatience) {
    throw UsageError(fmt::format("the patience of \"{}\" is {} ms; choose from 0 to {}", name,
                                 options.patience.count(), kMaxPatience.count()));
  }
  const auto disorder = std::ranges::adjacent_find(options.splits, std::greater_equal());
  if (disorder != options.splits.end()) {
    throw UsageError(
        fmt::format("split {} of \"{}\" is not above the one before; list them in ascending order",
                    disorder - options.splits.begin() + 1, name));
  }
  if (options.topology && !options.hosts.empty()) {
    throw UsageError(fmt::format("\"{}\" has both hosts and a topology; give one of them", name));
  }
  placement::check_topology(node, name, options.topology);
}

/// Also checks the options. The kind omits the hosts, since the partitions compare those.
std::string range_store_kind(const Node& node, std::string_view name, const RangeOptions& options) {
  check_options(node, name, options);
  Word splits = 0;
  for (const std::string& key : options.splits) splits = XXH64(key.data(), key.size(), splits);
  return fmt::format(
      "RangeStore(partitions={}, splits={:x}, bytes_per_partition={}, log_bytes={}, versions={}, "
      "stalled_readers={}, index_spacing={})",
      options.splits.size() + 1, splits, options.bytes_per_partition, options.log_bytes,
      options.versions, options.stalled_readers, options.index_spacing);
}

static_assert(RangeStore::kEntryOverhead == range::Entry::kHeaderBytes);

bool write_entry(const Object& store, range::Partitions& partitions, std::string_view key,
                 std::optional<std::string_view> value) {
  const std::size_t value_bytes = value.value_or("").size();
  detail::check_size(store, "key", key.size(), RangeStore::kMaxKeyBytes);
  detail::check_size(store, "value", value_bytes, RangeStore::kMaxValueBytes);
  const range::WriteStatus outcome = partitions.write(key, value);
  if (outcome == range::WriteStatus::kFull) {
    throw StoreFullError(fmt::format(
        "\"{}\" is full: partition {} has no room for an entry of {} bytes; erase some, or raise "
        "bytes_per_partition",
        store.name(), partitions.index_of(key), key.size() + value_bytes));
  }
  if (outcome == range::WriteStatus::kPinned) {
    throw RomeFullError(fmt::format(
        "\"{}\" cannot be written: stalled readers pin all the spare room of partition {}; "
        "try again, or raise stalled_readers, versions or patience",
        store.name(), partitions.index_of(key)));
  }
  return outcome == range::WriteStatus::kDone;
}

RangeStore::Entries collect(const Object& store, range::Partitions& partitions,
                            const KeyRange& keys, Where where) {
  Call call(store, "scan", where);
  RangeStore::Entries entries;
  call.returns(partitions.scan(
      keys, [&](range::Entry entry) { entries.emplace_back(entry.key(), entry.value()); }));
  return entries;
}

}  // namespace

RangeStore::RangeStore(Node& node, std::string_view name, const RangeOptions& options, Where where)
    : object_(node, name, range_store_kind(node, name, options), options.participants, where),
      partitions_(std::make_unique<range::Partitions>(object_, options, where)) {}

RangeStore::~RangeStore() = default;

void RangeStore::put(std::string_view key, std::string_view value, Where where) {
  const Call call(object_, "put", where, {key.size(), value.size()});
  write_entry(object_, *partitions_, key, value);
}

bool RangeStore::erase(std::string_view key, Where where) {
  Call call(object_, "erase", where, {key.size()});
  return call.returns(write_entry(object_, *partitions_, key, std::nullopt));
}

std::optional<std::string> RangeStore::get(std::string_view key, Where where) {
  std::string value;
  if (!get(key, value, where)) return std::nullopt;
  return value;
}

bool RangeStore::get(std::string_view key, std::string& value, Where where) {
  Call call(object_, "get", where, {key.size()});
  detail::check_size(object_, "key", key.size(), kMaxKeyBytes);
  return call.returns(partitions_->of(key).reader().find(
      key, [&](range::Entry entry) { value.assign(entry.value()); }));
}

RangeStore::Entries RangeStore::scan(std::string_view from, std::string_view before, Where where) {
  return collect(object_, *partitions_, {.from = from, .before = before}, where);
}

RangeStore::Entries RangeStore::scan(std::string_view from, std::string_view before,
                                     std::size_t limit, Where where) {
  return collect(object_, *partitions_, {from, before, limit}, where);
}

RangeStore::Entries RangeStore::scan_from(std::string_view from, std::size_t limit, Where where) {
  return collect(object_, *partitions_, {.from = from, .limit = limit}, where);
}

std::size_t RangeStore::for_each(const KeyRange& keys, const Visitor& visit, Where where) {
  Call call(object_, "for_each", where);
  if (!visit) throw UsageError(fmt::format("the visitor of \"{}\" is empty", object_.name()));
  return call.returns(
      partitions_->scan(keys, [&](range::Entry entry) { visit(entry.key(), entry.value()); }));
}

std::size_t RangeStore::partitions() const { return partitions_->size(); }

std::size_t RangeStore::partition_of(std::string_view key) const {
  return partitions_->index_of(key);
}

Rank RangeStore::host_of(std::string_view key) const { return partitions_->of(key).host(); }

}  // namespace farside
