#include "objects/stores/range/partition_cache.hpp"
#include <algorithm>
#include <iterator>

namespace farside::range {
namespace {

constexpr std::size_t kMaxToInsert = 64;  // more are cheaper to sort and merge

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
  if (fresh_.size() > kMaxToInsert) return merge_in();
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

Gaps::Found Gaps::find(std::string_view key) const {
  const auto next = by_start_.upper_bound(key);
  return {next == by_start_.begin() ? nullptr : &std::prev(next)->second,
          next == by_start_.end() ? Bound() : next->first};
}

void Gaps::add(std::string start, Gap gap) {
  const auto extend_by = [&](const Gap& other) {
    for (std::size_t level = 0; level < kMaxLevels; ++level) {
      if (gap[level].key < other[level].key) gap[level] = other[level];
    }
  };
  auto first = by_start_.lower_bound(start);
  const auto last = by_start_.upper_bound(gap.front().key);
  if (first != by_start_.begin()) {
    const auto& [earlier_start, earlier] = *std::prev(first);
    extend_by(earlier);
    if (start <= earlier.front().key) {
      start = earlier_start;
      --first;
    }
  }
  std::for_each(first, last, [&](const auto& touched) { extend_by(touched.second); });
  by_start_.emplace_hint(by_start_.erase(first, last), std::move(start), std::move(gap));
}

void Gaps::forget(std::size_t levels) {
  for (auto& [start, gap] : by_start_) std::fill_n(gap.begin(), levels, GapEnd());
}

PartitionCache::PartitionCache(const PartitionMemory& memory)
    : levels_(memory.levels), indexes_(levels_.size()), log_(memory.log_bytes) {}

void PartitionCache::follow(RomePin& pin, const Hints& hints, Fetcher& fetcher) {
  if (pin.version() == version_) return;
  log_.clear();  // if a fetch fails, the next call comes here too, since no version returns

  Manifest next = {};
  std::array<FetchedIndex, kMaxLevels> fetched;
  fetcher.base(pin, std::as_writable_bytes(std::span(next).first(levels_.size())));
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    if (hints[level] == manifest_[level].place) continue;
    request_index(level, hints[level], fetched[level], fetcher);
  }
  fetcher.finish();

  // A hint was right if the pinned manifest names the same location. Fetch the other indexes again.
  const auto is_new = [&](std::size_t level) { return next[level].id != manifest_[level].id; };
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    if (!is_new(level) || fetched[level].place == next[level].place) continue;
    request_index(level, next[level].place, fetched[level], fetcher);
  }
  fetcher.finish();

  bool keeps_a_run = false;
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    keeps_a_run |= !is_new(level) && next[level].place;
    if (!is_new(level)) continue;
    gaps_.forget(level + 1);
    indexes_[level].assign(std::move(fetched[level].index));
    manifest_[level] = next[level];
  }
  if (!keeps_a_run) gaps_.clear();
  version_ = pin.version();
}

void PartitionCache::request_tail(const RomePin& pin, Fetcher& fetcher) {
  tail_.resize(pin.log_size() - log_.size());
  fetcher.log(pin, log_.size(), writable(tail_.data(), tail_.size()));
}

void PartitionCache::add_tail() { log_.extend(tail_); }

void PartitionCache::request_index(std::size_t level, RunLocation place, FetchedIndex& into,
                                   Fetcher& fetcher) const {
  into.place = place;
  into.index.resize(place.index_bytes);
  fetcher.runs(levels_[level].index_at(place.slot) * sizeof(Word),
               writable(into.index.data(), into.index.size()));
}

}  // namespace farside::range
