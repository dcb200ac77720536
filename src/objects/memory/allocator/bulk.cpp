#include "objects/memory/allocator/bulk.hpp"

#include <algorithm>
#include <numeric>

namespace farside::allocator {
namespace {

constexpr int kMostTries = 4;
constexpr std::size_t kWindowFactor =
    16;  // the first get suffices if 1 granule in this many is free
constexpr std::size_t kMaxWindowWords = 2048;

}  // namespace

Work BulkAllocator::post_start(std::span<const std::size_t> sizes) {
  const Pool& pool = allocator_.pool_;
  sizes_ = sizes;
  taken_.assign(sizes.size(), {});
  waiting_.resize(sizes.size());
  std::iota(waiting_.begin(), waiting_.end(), 0);
  tries_ = 0;

  const RemoteSpan<Word> map = pool.bitmap(allocator_.host_);
  const std::size_t granules = std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
  highest_ = std::max(highest_, next_word_ * kWordBits);
  used_ += granules;
  if (used_ > highest_ / 4 + kMaxWindowWords * kWordBits) used_ = next_word_ = 0;
  const std::size_t window =
      std::min({words_for(granules) * kWindowFactor, kMaxWindowWords, map.size() - next_word_});
  results_ = memory_.take(pool.node(), 1 + window);
  const Work busy = allocator_.reservations_.post_busy(true, results_[0]);
  return busy | pool.node().get(results_.subspan(1, window), map.subspan(next_word_, window));
}

Work BulkAllocator::post_claims() {
  if (tries_ == 0) {
    allocator_.reservations_.finish_busy(true, results_[0].load());
    choose_in_window();
    ++tries_;
  } else {
    settle();
  }
  for (; chosen_ < waiting_.size() && claims_.empty() && tries_ < kMostTries; ++tries_) {
    choose_by_search();
  }
  if (claims_.empty()) return {};

  Node& node = allocator_.pool_.node();
  const RemoteSpan<Word> map = allocator_.pool_.bitmap(allocator_.host_);
  results_ = memory_.take(node, claims_.size());
  Work work;
  for (std::size_t i = 0; i < claims_.size(); ++i) {
    const Claim& claim = claims_[i];
    work |= node.compare_swap(results_[i], map[claim.word], claim.expected,
                              claim.expected | claim.mask);
  }
  return work;
}

void BulkAllocator::choose_in_window() {
  std::vector<Word> words(results_.size() - 1);
  results_.subspan(1, words.size()).load(words);
  claims_.clear();
  chosen_ = 0;
  const std::size_t base = next_word_ * kWordBits;
  const std::size_t size = std::min(words.size() * kWordBits, allocator_.pool_.granules() - base);
  for (std::size_t start = 0, end = 0; (start = next_bit(words, false, end, size)) < size;) {
    end = next_bit(words, true, start, size);
    const Extent run = Extent::between(base + start, base + end);
    if (choose_in(run, std::span(words).subspan(start / kWordBits))) return;
  }
}

/// Searches from where the last choice ended. If that is not enough, the next starts at the bottom.
void BulkAllocator::choose_by_search() {
  RunQuery query = {.shortest = SIZE_MAX, .longest = 0, .from_word = next_word_};
  for (const std::size_t number : waiting_) {
    query.shortest = std::min(query.shortest, sizes_[number]);
    query.longest += sizes_[number];
  }
  allocator_.map_.search(
      query, [&](Extent run, std::span<const Word> words) { return choose_in(run, words); });
  if (chosen_ < waiting_.size()) next_word_ = 0;
}

/// Gives a free run to the waiting sizes in turn. `words` are perhaps some words of the map, from
/// the run's first. True if no size is left.
bool BulkAllocator::choose_in(Extent run, std::span<const Word> words) {
  for (std::size_t start = run.start; chosen_ < waiting_.size(); ++chosen_) {
    const Extent extent = Extent::between(start, start + sizes_[waiting_[chosen_]]);
    if (extent.end() > run.end()) return false;
    if (!reserve(extent, [&] { return allocator_.map_.is_free(extent); })) return false;
    for (std::size_t word = extent.first_word(); word < extent.end_word(); ++word) {
      const std::size_t at = word - run.first_word();
      if (claims_.empty() || claims_.back().word != word) {
        claims_.push_back({word, at < words.size() ? words[at] : 0});
      }
      claims_.back().mask |= extent.mask_in(word);
    }
    taken_[waiting_[chosen_]] = extent;
    start = extent.end();
    next_word_ = extent.end_word() - 1;
  }
  return true;
}

/// Keeps each chosen run whose words were all won, and frees what was won of the others.
void BulkAllocator::settle() {
  for (std::size_t i = 0; i < claims_.size(); ++i) {
    claims_[i].is_won = results_[i].load() == claims_[i].expected;
  }
  std::vector<Extent> parts;
  auto claim = claims_.begin();
  for (const std::size_t number : std::span(waiting_).first(chosen_)) {
    Extent& extent = taken_[number];
    while (claim->word < extent.first_word()) ++claim;
    const std::span<const Claim> its(claim, extent.end_word() - extent.first_word());
    if (std::ranges::all_of(its, &Claim::is_won)) {
      allocator_.update_caches(extent, true);
      continue;
    }
    for (const Claim& each : its) {
      if (each.is_won) parts.push_back(extent.part_in(each.word));
    }
    extent = {};
  }
  allocator_.release(parts);
  std::erase_if(waiting_, [&](std::size_t number) { return taken_[number].granules != 0; });
  claims_.clear();
  chosen_ = 0;
}

Work BulkAllocator::post_end(std::span<const Extent> unused) {
  allocator_.release(unused);
  return allocator_.reservations_.post_busy(false, results_[0]);
}

void BulkAllocator::close() { allocator_.reservations_.finish_busy(false, results_[0].load()); }

}  // namespace farside::allocator
