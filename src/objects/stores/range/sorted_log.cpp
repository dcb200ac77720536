#include "objects/stores/range/sorted_log.hpp"

#include <algorithm>
#include <iterator>

namespace farside::range {
namespace {

constexpr std::size_t kMostToInsert = 64;  // more are cheaper to sort and merge

auto first_from(auto& sorted, std::string_view key) {
  return std::ranges::partition_point(sorted, [&](Entry it) { return precedes(it.key(), key); });
}

}  // namespace

std::size_t SortedLog::tombstones_in(std::string_view from, std::string_view before) const {
  if (tombstones_ == 0) return 0;
  return static_cast<std::size_t>(std::ranges::count_if(
      first_from(sorted_, from), first_from(sorted_, before), &Entry::is_tombstone));
}

void SortedLog::clear() {
  bytes_.clear();
  sorted_.clear();
  tombstones_ = 0;
}

void SortedLog::extend(std::string_view tail) {
  std::size_t at = bytes_.size();
  bytes_.insert(bytes_.end(), tail.begin(), tail.end());
  for (fresh_.clear(); at < bytes_.size(); at += fresh_.back().size()) {
    if (fresh_.emplace_back(&bytes_[at]).is_tombstone()) ++tombstones_;
  }
  if (fresh_.size() > kMostToInsert) return merge_in();
  for (const Entry entry : fresh_) insert(entry);
}

void SortedLog::copy(const KeyRange& keys, std::string& out) const {
  std::size_t values = 0;
  for (auto it = first_from(sorted_, keys.from); it != sorted_.end(); ++it) {
    if (values == keys.limit || !is_within(it->key(), keys.before)) return;
    out += it->bytes();
    if (!it->is_tombstone()) ++values;
  }
}

void SortedLog::insert(Entry entry) {
  const auto place = first_from(sorted_, entry.key());
  if (place != sorted_.end() && place->key() == entry.key()) {
    *place = entry;
  } else {
    sorted_.insert(place, entry);
  }
}

void SortedLog::merge_in() {
  const auto in_order = [](Entry a, Entry b) {
    const int order = compare(a.key(), b.key());
    return order != 0 ? order < 0 : a.key().data() > b.key().data();  // the newest first
  };
  std::ranges::sort(fresh_, in_order);
  spare_.clear();
  std::ranges::merge(fresh_, sorted_, std::back_inserter(spare_), in_order);
  sorted_.clear();
  std::ranges::unique_copy(spare_, std::back_inserter(sorted_),
                           [](Entry a, Entry b) { return compare(a.key(), b.key()) == 0; });
}

}  // namespace farside::range
