#include "objects/stores/range/gaps.hpp"

#include <algorithm>
#include <iterator>

namespace farside::range {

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

}  // namespace farside::range
