#include "objects/memory/allocator/pool.hpp"

#include <algorithm>
#include <vector>

namespace farside::allocator {
namespace {

/// About the square root of the bitmap, so that a page and the summary are one short get each.
std::size_t page_words_for(std::size_t words) {
  return std::max<std::size_t>(512, std::size_t{1} << std::bit_width(words) / 2);
}

}  // namespace

Pool::Pool(const Object& owner, std::size_t granules, const Ranks& hosts, Where where)
    : owner_(owner),
      granules_(granules),
      words_(words_for(granules)),
      page_words_(page_words_for(words_)),
      pages_((words_ + page_words_ - 1) / page_words_),
      memory_(owner, "pool", bitmap_start() + 2 * words_ + pages_, {.hosts = hosts}, where) {}

std::size_t Pool::row_count() const {
  return owner_.participants().size() * static_cast<std::size_t>(node().max_threads());
}

std::size_t Pool::my_row() const {
  return owner_.index_of(node().rank()) * static_cast<std::size_t>(node().max_threads()) +
         static_cast<std::size_t>(node().thread_index());
}

Ranks Pool::dead_on(Rank host) const {
  Ranks dead = node().shut_out_ranks(host);
  std::erase_if(
      dead, [&](Rank rank) { return !std::ranges::binary_search(owner_.participants(), rank); });
  return dead;
}

RemoteSpan<Word> Pool::holds(Rank host) const {
  return memory_.span_on(host).subspan(kRowWords, row_count() * kRowWords);
}

RemoteSpan<Word> Pool::bitmap(Rank host) const {
  return memory_.span_on(host).subspan(bitmap_start(), words_);
}

RemoteSpan<Word> Pool::marks(Rank host) const {
  return memory_.span_on(host).subspan(bitmap_start() + words_, words_);
}

RemoteSpan<Word> Pool::summary(Rank host) const {
  return memory_.span_on(host).subspan(bitmap_start() + 2 * words_, pages_);
}

}  // namespace farside::allocator
