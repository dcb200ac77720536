#pragma once

#include "farside/region.hpp"
#include "objects/memory/allocator/bitmap.hpp"

namespace farside::allocator {

/// The bookkeeping for an object's granules, of which each host has the same number. It all lies
/// on the hosts, and all zeroes means that everything is free.
class Pool {
 public:
  /// Each thread's row has a cache line to itself.
  static constexpr std::size_t kRowWords = 8;

  Pool(const Object& owner, std::size_t granules, const Ranks& hosts, Where where);

  [[nodiscard]] const Object& owner() const { return owner_; }
  [[nodiscard]] Node& node() const { return owner_.node(); }
  [[nodiscard]] std::size_t granules() const { return granules_; }

  /// Words of the bitmap that one word of the summary speaks of.
  [[nodiscard]] std::size_t page_words() const { return page_words_; }

  /// A table with a row for each thread has this many, participant after participant.
  [[nodiscard]] std::size_t row_count() const;
  [[nodiscard]] std::size_t my_row() const;

  /// The participants from which nothing takes effect on `host` any more. The list only grows.
  [[nodiscard]] Ranks dead_on(Rank host) const;

  [[nodiscard]] Remote<Word> recovery_lock(Rank host) const { return memory_.on(host, 0); }
  /// How many participants were dead at the last complete collection.
  [[nodiscard]] Remote<Word> collected(Rank host) const { return memory_.on(host, 1); }
  [[nodiscard]] RemoteSpan<Word> holds(Rank host) const;
  [[nodiscard]] RemoteSpan<Word> bitmap(Rank host) const;
  [[nodiscard]] RemoteSpan<Word> marks(Rank host) const;
  [[nodiscard]] RemoteSpan<Word> summary(Rank host) const;

 private:
  [[nodiscard]] std::size_t bitmap_start() const { return (1 + row_count()) * kRowWords; }

  const Object& owner_;
  std::size_t granules_;
  std::size_t words_;
  std::size_t page_words_;
  std::size_t pages_;
  Region<Word> memory_;
};

}  // namespace farside::allocator
