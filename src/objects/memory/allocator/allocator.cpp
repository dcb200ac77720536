// Chooses which free run of granules to take. Each range of sizes has a cache of part of the
// bitmap, which moves upwards as in next fit. It goes back to the lowest run that fits once it has
// given out a quarter as many granules as lie below its highest position. So the memory in use
// stays low, small blocks fill the holes that larger ones cannot use, and one get finds many holes.

#include "objects/memory/allocator/allocator.hpp"

#include <algorithm>

namespace farside::allocator {
namespace {

constexpr int kCacheTries = 3;

}  // namespace

/// Threads start in different places, but all in the first sixteenth of the map.
Allocator::Allocator(const Pool& pool, Rank host)
    : pool_(pool), host_(host), map_(pool, host), reservations_(pool, host) {
  const Node& node = pool.node();
  const int thread = node.thread_index() * node.size() + node.rank();
  const std::size_t places = words_for(pool.granules()) / MapCache::kWords / 16 + 1;
  for (MapCache& cache : caches_) {
    cache.first = static_cast<std::size_t>(thread) % places * MapCache::kWords;
  }
}

std::optional<Extent> Allocator::take(std::size_t count) {
  const auto range = std::ranges::lower_bound(kCacheLimits, count) - kCacheLimits.begin();
  MapCache& cache = caches_[static_cast<std::size_t>(range)];
  cache.highest = std::max(cache.highest, cache.first * kWordBits);
  cache.used += count;
  const bool returns = cache.used > cache.highest / 4 + 2 * MapCache::kBits;
  if (returns) cache.used = 0;

  std::optional<Extent> run;
  if (!returns && count <= MapCache::kBits / 2) run = take_cached(cache, count);
  if (!run) run = take_by_search(cache, count, returns ? 0 : cache.first);
  if (run) reservations_.keep();
  return run;
}

/// Looks for a run in the cached words, and moves the cache up if they have none.
std::optional<Extent> Allocator::take_cached(MapCache& cache, std::size_t count) {
  for (int tries = 1; tries <= kCacheTries; ++tries) {
    const std::size_t base = cache.first * kWordBits;
    const std::size_t size = std::min(MapCache::kBits, pool_.granules() - base);
    const bool is_last = base + size == pool_.granules();
    std::size_t start = 0;
    for (std::size_t end = 0; end < size && end - start < count;) {
      start = next_bit(cache.words, false, end, size);
      end = next_bit(cache.words, true, start, std::min(size, start + count));
    }
    if (count > size - start) {
      if (tries > 1 || is_last) break;
      slide(cache, (base + start) / kWordBits);
      continue;
    }
    const Extent run = Extent::between(base + start, base + start + count);
    if (claim(run, Part::kWhole)) return run;
    if (is_last) continue;
    cache.used += MapCache::kBits;  // another thread is here, so move on
    slide(cache, cache.first + MapCache::kWords);
  }
  return std::nullopt;
}

/// Takes the first run from `from_word` on, or else the lowest. After losing a run to another
/// thread it looks beyond that run, or the two threads would keep defeating each other.
std::optional<Extent> Allocator::take_by_search(MapCache& cache, std::size_t count,
                                                std::size_t from_word) {
  for (;;) {
    std::optional<Extent> run;
    map_.search({.shortest = count, .longest = count, .from_word = from_word},
                [&](Extent found, std::span<const Word> words) {
                  slide(cache, run.emplace(found).first_word(), words);
                  return true;
                });
    if (run) {
      if (claim(*run, Part::kWhole)) return run;
    } else if (from_word == 0) {
      return std::nullopt;
    }
    from_word =
        run && run->end_word() * kWordBits + count <= pool_.granules() ? run->end_word() : 0;
  }
}

bool Allocator::take_piece(Extent piece) {
  if (!caches_[0].has(piece.first_word())) slide(caches_[0], piece.first_word());
  return claim(piece, Part::kPiece);
}

bool Allocator::claim(Extent run, Part part) {
  auto is_free = [&] { return map_.is_free(run); };
  if (!reservations_.announce(run, part, detail::Predicate(is_free))) return false;
  const std::size_t first = run.first_word();
  const std::size_t last = run.end_word() - 1;
  FreeMap::Edges edges;
  for (const MapCache& cache : caches_) {
    if (cache.has(first)) edges.first = cache.words[first - cache.first];
    if (cache.has(last)) edges.last = cache.words[last - cache.first];
  }
  const bool won = map_.claim(run, edges);
  if (won) update_caches(run, true);
  for (MapCache& cache : caches_) {
    if (cache.has(last)) cache.words[last - cache.first] = edges.last;
    if (cache.has(first)) cache.words[first - cache.first] = edges.first;
  }
  return won;
}

/// Moves a cache, and fills it from `seen` if that is long enough. Overlapping caches stay equal.
void Allocator::slide(MapCache& cache, std::size_t first_word, std::span<const Word> seen) {
  cache.first = first_word;
  const std::size_t size = std::min(MapCache::kWords, words_for(pool_.granules()) - first_word);
  if (seen.size() >= size) {
    std::copy_n(seen.begin(), size, cache.words.begin());
  } else {
    map_.read(std::span(cache.words).first(size), first_word);
  }
  for (MapCache& other : caches_) {
    const std::size_t end = std::min(first_word + size, other.first + MapCache::kWords);
    for (std::size_t word = std::max(first_word, other.first); word < end; ++word) {
      other.words[word - other.first] = cache.words[word - first_word];
    }
  }
}

void Allocator::update_caches(Extent extent, bool is_taken) {
  for (MapCache& cache : caches_) {
    const std::size_t end = std::min(extent.end_word(), cache.first + MapCache::kWords);
    for (std::size_t word = std::max(extent.first_word(), cache.first); word < end; ++word) {
      Word& bits = cache.words[word - cache.first];
      bits = is_taken ? bits | extent.mask_in(word) : bits & ~extent.mask_in(word);
    }
  }
}

void Allocator::release(std::span<const Extent> extents) {
  map_.release(extents);
  for (const Extent extent : extents) update_caches(extent, false);
}

bool Allocator::recover(const Ranks& dead, const FindRoots& find_roots) {
  if (dead.size() <= recovered_) return false;
  reservations_.withdraw_all();
  const Recovery recovery(pool_, host_);
  if (!recovery.has_lock() || !recovery.collect(map_, dead, find_roots)) return false;
  recovered_ = dead.size();
  return true;
}

void Allocator::Scope::end() noexcept {
  placement::clean_up_on(allocator_.pool_.node(), allocator_.host_,
                         [&] { allocator_.reservations_.end_call(); });
}

}  // namespace farside::allocator
