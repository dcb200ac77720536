#include "farside/objects/range_store.hpp"

#include <fmt/format.h>

#include "objects/size_checks.hpp"
#include "objects/stores/range/options.hpp"
#include "objects/stores/range/partitions.hpp"

namespace farside {
namespace {

static_assert(RangeStore::kEntryOverhead == range::Entry::kHeaderBytes);

bool write_entry(const Object& store, range::Partitions& partitions, std::string_view key,
                 std::optional<std::string_view> value) {
  const std::size_t value_bytes = value.value_or("").size();
  detail::check_size(store, "key", key.size(), RangeStore::kMaxKeyBytes);
  detail::check_size(store, "value", value_bytes, RangeStore::kMaxValueBytes);
  const range::Written outcome = partitions.write(key, value);
  if (outcome == range::Written::kFull) {
    throw StoreFullError(fmt::format(
        "\"{}\" is full: partition {} has no room for an entry of {} bytes; erase some, or raise "
        "bytes_per_partition",
        store.name(), partitions.index_of(key), key.size() + value_bytes));
  }
  if (outcome == range::Written::kPinned) {
    throw RomeFullError(fmt::format(
        "\"{}\" cannot compact: stalled readers pin all the spare room of partition {}; "
        "try again, or raise stalled_readers, versions or patience",
        store.name(), partitions.index_of(key)));
  }
  return outcome == range::Written::kYes;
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
    : object_(node, name, range::checked_kind(node, name, options), options.participants, where),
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
