// Where a run is taken. Each range of sizes has a window that moves up the map. It returns to the
// lowest run that fits whenever it has given a quarter as much as lies below its highest place. So
// what is in use stays at the low end, and small blocks fill the holes that larger ones cannot use,
// while holes have time to gather, so that one get finds many.

#include "objects/memory/allocator/allocator.hpp"

#include <algorithm>

#include "farside/error.hpp"

namespace farside::allocator {
namespace {

constexpr int kWindowTries = 3;

}  // namespace

/// Threads start in different places, but all in the first sixteenth of the map.
Allocator::Allocator(const Pool& pool, Rank host)
    : pool_(pool), host_(host), map_(pool, host), holds_(pool, host) {
  const Node& node = pool.node();
  const int thread = node.thread_index() * node.size() + node.rank();
  const std::size_t places = words_for(pool.granules()) / Window::kWords / 16 + 1;
  for (Window& window : windows_) {
    window.first = static_cast<std::size_t>(thread) % places * Window::kWords;
  }
}

std::optional<Extent> Allocator::take(std::size_t count) {
  const auto range = std::ranges::lower_bound(kWindowLimits, count) - kWindowLimits.begin();
  Window& window = windows_[static_cast<std::size_t>(range)];
  window.highest = std::max(window.highest, window.first * kWordBits);
  window.used += count;
  const bool returns = window.used > window.highest / 4 + 2 * Window::kBits;
  if (returns) window.used = 0;

  std::optional<Extent> run;
  if (!returns && count <= Window::kBits / 2) run = take_in(window, count);
  if (!run) run = take_first(window, count, returns ? 0 : window.first);
  if (run) holds_.keep();
  return run;
}

/// Looks in the window as it is, and in the next one or two.
std::optional<Extent> Allocator::take_in(Window& window, std::size_t count) {
  for (int tries = 1; tries <= kWindowTries; ++tries) {
    const std::size_t base = window.first * kWordBits;
    const std::size_t size = std::min(Window::kBits, pool_.granules() - base);
    const bool is_last = base + size == pool_.granules();
    std::size_t start = 0;
    for (std::size_t end = 0; end < size && end - start < count;) {
      start = next_bit(window.words, false, end, size);
      end = next_bit(window.words, true, start, std::min(size, start + count));
    }
    if (count > size - start) {
      if (tries > 1 || is_last) break;
      slide(window, (base + start) / kWordBits);
      continue;
    }
    const Extent run = Extent::between(base + start, base + start + count);
    if (claim(run, Part::kWhole)) return run;
    if (is_last) continue;
    window.used += Window::kBits;  // another thread is here, so move on
    slide(window, window.first + Window::kWords);
  }
  return std::nullopt;
}

/// The first run from that word on, or else the lowest. After losing one to another thread it looks
/// beyond that one, or the two would go on to defeat each other.
std::optional<Extent> Allocator::take_first(Window& window, std::size_t count,
                                            std::size_t from_word) {
  for (;;) {
    std::optional<Extent> run;
    map_.search({.shortest = count, .longest = count, .from_word = from_word},
                [&](Extent found, std::span<const Word> words) {
                  slide(window, run.emplace(found).first_word(), words);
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
  if (!windows_[0].has(piece.first_word())) slide(windows_[0], piece.first_word());
  return claim(piece, Part::kPiece);
}

bool Allocator::claim(Extent run, Part part) {
  auto is_free = [&] { return map_.is_free(run); };
  if (!holds_.announce(run, part, detail::Predicate(is_free))) return false;
  const std::size_t first = run.first_word();
  const std::size_t last = run.end_word() - 1;
  FreeMap::Edges edges;
  for (const Window& window : windows_) {
    if (window.has(first)) edges.first = window.words[first - window.first];
    if (window.has(last)) edges.last = window.words[last - window.first];
  }
  const bool won = map_.claim(run, edges);
  if (won) update_windows(run, true);
  for (Window& window : windows_) {
    if (window.has(last)) window.words[last - window.first] = edges.last;
    if (window.has(first)) window.words[first - window.first] = edges.first;
  }
  return won;
}

/// Uses the words that were just `seen`, if they are enough. Windows that overlap are kept alike.
void Allocator::slide(Window& window, std::size_t first_word, std::span<const Word> seen) {
  window.first = first_word;
  const std::size_t size = std::min(Window::kWords, words_for(pool_.granules()) - first_word);
  if (seen.size() >= size) {
    std::copy_n(seen.begin(), size, window.words.begin());
  } else {
    map_.read(std::span(window.words).first(size), first_word);
  }
  for (Window& other : windows_) {
    const std::size_t end = std::min(first_word + size, other.first + Window::kWords);
    for (std::size_t word = std::max(first_word, other.first); word < end; ++word) {
      other.words[word - other.first] = window.words[word - first_word];
    }
  }
}

void Allocator::update_windows(Extent extent, bool is_taken) {
  for (Window& window : windows_) {
    const std::size_t end = std::min(extent.end_word(), window.first + Window::kWords);
    for (std::size_t word = std::max(extent.first_word(), window.first); word < end; ++word) {
      Word& bits = window.words[word - window.first];
      bits = is_taken ? bits | extent.mask_in(word) : bits & ~extent.mask_in(word);
    }
  }
}

void Allocator::release(std::span<const Extent> extents) {
  map_.release(extents);
  for (const Extent extent : extents) update_windows(extent, false);
}

bool Allocator::recover(const Ranks& dead, const FindRoots& find_roots) {
  if (dead.size() <= recovered_) return false;
  holds_.withdraw_all();
  const Recovery recovery(pool_, host_);
  if (!recovery.has_lock() || !recovery.collect(map_, dead, find_roots)) return false;
  recovered_ = dead.size();
  return true;
}

void Allocator::Scope::end() noexcept {
  allocator_.pool_.node().without_throwing([&] {
    try {
      allocator_.holds_.end_call();
    } catch (const PeerError& error) {
      if (error.rank() != allocator_.host_) throw;  // else the row is gone
    }
  });
}

}  // namespace farside::allocator
