#pragma once

#include <algorithm>
#include <bit>

#include "farside/region.hpp"
#include "objects/memory/allocator/bitmap.hpp"
#include "objects/memory/placement/hosts.hpp"

namespace farside::allocator {

/// The layout of an allocator's bookkeeping. Each host has the same number of granules. It all lies
/// on the hosts, and all zeroes means that everything is free.
class Pool {
 public:
  /// Each thread's row has a cache line to itself.
  static constexpr std::size_t kRowWords = 8;

  Pool(const Object& owner, std::size_t granules, const Ranks& hosts, Where where)
      : owner_(owner),
        granules_(granules),
        memory_(owner, "pool", summary_start() + pages_, {.hosts = hosts}, where) {}

  [[nodiscard]] const Object& owner() const { return owner_; }
  [[nodiscard]] Node& node() const { return owner_.node(); }
  [[nodiscard]] std::size_t granules() const { return granules_; }

  /// The bitmap is cut into pages of this many words. Each page has one word of summary.
  [[nodiscard]] std::size_t page_words() const { return page_words_; }

  /// A table with a row for each thread has this many rows, ordered by participant.
  [[nodiscard]] std::size_t row_count() const { return owner_.participants().size() * threads(); }
  [[nodiscard]] std::size_t my_row() const {
    return owner_.index_of(node().rank()) * threads() +
           static_cast<std::size_t>(node().thread_index());
  }
  [[nodiscard]] std::size_t threads() const {
    return static_cast<std::size_t>(node().max_threads());
  }

  [[nodiscard]] Ranks dead_on(Rank host) const {
    return placement::shut_out_participants(owner_, host);
  }

  [[nodiscard]] Remote<Word> recovery_lock(Rank host) const { return memory_.on(host, 0); }
  /// How many participants were dead at the last complete collection.
  [[nodiscard]] Remote<Word> collected(Rank host) const { return memory_.on(host, 1); }
  [[nodiscard]] RemoteSpan<Word> reservations(Rank host) const {
    return on(host, kRowWords, row_count() * kRowWords);
  }
  [[nodiscard]] RemoteSpan<Word> bitmap(Rank host) const { return on(host, map_start(), words_); }
  [[nodiscard]] RemoteSpan<Word> marks(Rank host) const {
    return on(host, map_start() + words_, words_);
  }
  [[nodiscard]] RemoteSpan<Word> summary(Rank host) const {
    return on(host, summary_start(), pages_);
  }

 private:
  [[nodiscard]] std::size_t map_start() const { return (1 + row_count()) * kRowWords; }
  [[nodiscard]] std::size_t summary_start() const { return map_start() + 2 * words_; }
  [[nodiscard]] RemoteSpan<Word> on(Rank host, std::size_t start, std::size_t size) const {
    return memory_.span_on(host).subspan(start, size);
  }

  const Object& owner_;
  std::size_t granules_;
  std::size_t words_ = words_for(granules_);
  /// About the square root of the bitmap, so that a page and the summary are one short get each.
  std::size_t page_words_ = std::max<std::size_t>(512, Word{1} << std::bit_width(words_) / 2);
  std::size_t pages_ = (words_ + page_words_ - 1) / page_words_;
  Region<Word> memory_;
};

}  // namespace farside::allocator
