#include "objects/stores/range/sorted_log.hpp"

namespace farside::range {

void SortedLog::clear() {
  by_key_.clear();
  size_ = tombstones_ = 0;
}

std::span<std::byte> SortedLog::tail_up_to(std::size_t size) {
  bytes_.resize(size);
  return writable(bytes_.data() + size_, size - size_);
}

void SortedLog::add_tail() {
  while (size_ < bytes_.size()) {
    const Entry entry(&bytes_[size_]);
    by_key_.try_emplace(entry.key(), Newest{entry, entry.is_tombstone()}).first->second.entry =
        entry;
    tombstones_ += entry.is_tombstone() ? 1 : 0;
    size_ += entry.size();
  }
}

SortedLog::Erased SortedLog::erased_in(std::string_view from, const Bound& before) const {
  Erased erased;
  if (tombstones_ == 0) return erased;
  for (auto at = by_key_.lower_bound(from); at != by_key_.end() && is_within(at->first, before);
       ++at) {
    erased.at_most += at->second.entry.is_tombstone() ? 1 : 0;
    erased.at_least += at->second.is_in_tree ? 1 : 0;
  }
  return erased;
}

void SortedLog::copy(const KeyRange& keys, std::string& out) const {
  std::size_t values = 0;
  for (auto at = by_key_.lower_bound(keys.from);
       at != by_key_.end() && values < keys.limit && is_within(at->first, keys.before); ++at) {
    out += at->second.entry.bytes();
    values += at->second.entry.is_tombstone() ? 0 : 1;
  }
}

}  // namespace farside::range
