#include "objects/memory/allocator/free_map.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace farside::allocator {
namespace {

constexpr std::size_t kClaimBatch = 256;  // swaps in flight

}  // namespace

/// Records the longest free run of one page of the bitmap. Each release in the page then adds one
/// to this word, which invalidates it. A search replaces it only if it has not changed since before
/// the page was read.
struct FreeMap::PageSummary {
  static constexpr Word kMaxLongest = 0xfff;  ///< A page with a longer run gets no summary.
  static constexpr Word kMaxVersion = 0x7fff;

  /// No run in the page is longer.
  [[nodiscard]] std::size_t bound() const {
    return version != 0 && releases == 0 ? longest : SIZE_MAX / 2;
  }

  Word releases : 36;
  Word version : 15;  ///< 0 until the first summary.
  Word longest : 12;
  Word ends_free : 1;  ///< A run may go on in the next page.
};

FreeMap::FreeMap(const Pool& pool, Rank host)
    : node_(pool.node()),
      bits_(pool.bitmap(host)),
      summaries_(pool.summary(host)),
      granules_(pool.granules()),
      page_words_(pool.page_words()),
      is_stale_(summaries_.size()),
      discard_(node_) {
  if (summaries_.size() == 1) summaries_ = {};  // reading it would cost as much as the page
}

void FreeMap::search(RunQuery query, const Accept& accept) {
  std::vector<PageSummary> summaries(summaries_.size());
  if (!summaries.empty()) node_.read(std::span(summaries), summaries_.as<PageSummary>());
  std::vector<Word> copy;
  const std::size_t page_bits = page_words_ * kWordBits;
  std::size_t carried = 0;  // free granules at the end of the page before
  for (std::size_t page = query.from_word / page_words_; page * page_bits < granules_; ++page) {
    if (carried == 0 && rules_out(summaries, page, query.shortest)) continue;
    const std::size_t base = std::max(page * page_bits, query.from_word * kWordBits);
    const std::size_t size = std::min((page + 1) * page_bits, granules_) - base;
    copy.resize(words_for(size));
    read(copy, base / kWordBits);

    std::size_t longest = 0;
    for (std::size_t start = 0, end = 0; start < size; start = next_bit(copy, false, end, size)) {
      const std::size_t before = std::exchange(carried, 0);
      end = next_bit(copy, true, start, start + std::min(size - start, query.longest - before));
      longest = std::max(longest, end - start);
      const Extent run = Extent::between(base + start - before, base + end);
      if (end == size && base + size < granules_ && run.granules < query.longest) {
        carried = run.granules;
      } else if (run.granules >= query.shortest) {
        const auto words = std::span(copy).subspan(before == 0 ? start / kWordBits : copy.size());
        if (accept(run, words) || run.granules == query.longest) return;
      }
    }
    if (!summaries.empty() && base == page * page_bits)
      update_summary(page, summaries[page], longest, carried != 0);
  }
}

/// True if no run of that many granules starts in `page`.
bool FreeMap::rules_out(std::span<const PageSummary> summaries, std::size_t page,
                        std::size_t granules) {
  if (summaries.empty()) return false;
  const PageSummary summary = summaries[page];
  return summary.bound() + (summary.ends_free != 0 ? summaries[page + 1].bound() : 0) < granules;
}

void FreeMap::update_summary(std::size_t page, PageSummary old, std::size_t longest,
                             bool ends_free) {
  if (longest > PageSummary::kMaxLongest || longest >= old.bound()) return;
  const PageSummary summary = {
      .releases = 0,
      .version = (old.version % PageSummary::kMaxVersion + 1) & PageSummary::kMaxVersion,
      .longest = longest & PageSummary::kMaxLongest,
      .ends_free = ends_free};
  node_.compare_swap(discard_.local(), summaries_[page], std::bit_cast<Word>(old),
                     std::bit_cast<Word>(summary));
}

/// Takes both ends first. So one of two claims from the same start wins, and a search for another
/// long run passes over this one while it is being taken.
bool FreeMap::claim(Extent run, Edges& guess) {
  const std::size_t first = run.first_word();
  const std::size_t last = run.end_word() - 1;
  const bool has_first = claim_word(first, run.mask_in(first), guess.first);
  if (first == last) guess.last = guess.first;
  if (first == last || !has_first) return has_first;

  const bool has_last = claim_word(last, run.mask_in(last), guess.last);
  if (has_last && first + 1 == last) return true;
  std::vector<Extent> won = {run.part_in(first)};
  if (has_last) won.push_back(run.part_in(last));
  if (has_last && claim_words(first + 1, last, won)) return true;
  release(won);
  return false;
}

bool FreeMap::claim_word(std::size_t word, Word mask, Word& guess) {
  for (guess &= ~mask; (guess & mask) == 0;) {
    const Word found = node_.compare_swap(bits_[word], guess, guess | mask);
    if (std::exchange(guess, found) != found) continue;
    guess |= mask;
    return true;
  }
  return false;
}

/// Claims whole words, and adds those that it gets to `won`. True if it got them all.
bool FreeMap::claim_words(std::size_t first, std::size_t end, std::vector<Extent>& won) {
  const LocalSpan<Word> old =
      (results_ ? *results_ : results_.emplace(node_, kClaimBatch)).local_span();
  bool has_all = true;
  for (; has_all && first < end; first += kClaimBatch) {
    const std::size_t count = std::min(kClaimBatch, end - first);
    Work work;
    for (std::size_t i = 0; i < count; ++i) {
      work |= node_.compare_swap(old[i], bits_[first + i], 0, ~Word{0});
    }
    // Or the results are loaded before they land.
    // No case reaches it: no case takes so long a run, but CheckedHeap.EachFenceIsNeeded does.
    node_.wait(work);
    for (std::size_t i = 0; i < count; ++i) {
      const Extent word = Extent::between((first + i) * kWordBits, (first + i + 1) * kWordBits);
      if (old[i].load() != 0) {
        has_all = false;
      } else if (won.back().end() == word.start) {
        won.back().granules += word.granules;
      } else {
        won.push_back(word);
      }
    }
  }
  return has_all;
}

void FreeMap::release(std::span<const Extent> extents) {
  for (const Extent extent : extents) {
    for (std::size_t word = extent.first_word(); word < extent.end_word(); ++word) {
      node_.fetch_add(discard_.local(), bits_[word], -extent.mask_in(word));
      is_stale_[word / page_words_] = true;
    }
  }
  for (const Extent extent : extents) {
    const std::size_t last = (extent.end_word() - 1) / page_words_;
    for (std::size_t page = extent.first_word() / page_words_; page <= last; ++page) {
      if (is_stale_[page]) invalidate_summary(page);
      is_stale_[page] = false;
    }
  }
}

void FreeMap::invalidate_summary(std::size_t page) {
  if (!summaries_.empty()) node_.fetch_add(discard_.local(), summaries_[page], 1);
}

void FreeMap::invalidate_summaries() {
  for (std::size_t page = 0; page < summaries_.size(); ++page) invalidate_summary(page);
}

bool FreeMap::is_free(Extent extent) const {
  std::vector<Word> copy(extent.end_word() - extent.first_word());
  read(copy, extent.first_word());
  const std::size_t start = extent.start % kWordBits;
  return next_bit(copy, true, start, start + extent.granules) == start + extent.granules;
}

void FreeMap::read(std::span<Word> to, std::size_t first_word) const {
  node_.read(to, bits_.subspan(first_word, to.size()));
}

}  // namespace farside::allocator
