// Where a run is taken. A long one is the lowest that fits. Short ones come from a window that
// moves up the map, and returns to the lowest run that fits whenever it has given a quarter as much
// as lies below its highest place. So what is in use stays at the low end, while holes have time to
// gather, and one get finds many. Each range of sizes has its own window, so that small blocks fill
// the holes that larger ones cannot use.

#include "objects/allocator/allocator.hpp"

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
  const auto* const limit = std::ranges::lower_bound(kWindowLimits, count);
  const std::optional<Extent> run =
      limit == kWindowLimits.end()
          ? take_first(count, 0, nullptr)
          : take_in(windows_[static_cast<std::size_t>(limit - kWindowLimits.begin())], count);
  if (run) holds_.keep();
  return run;
}

std::optional<Extent> Allocator::take_in(Window& window, std::size_t count) {
  constexpr std::size_t kBits = Window::kWords * kWordBits;
  window.highest = std::max(window.highest, window.first * kWordBits);
  window.used += count;
  if (window.used > window.highest / 4 + 4 * kBits) {
    window.used = 0;
    return take_first(count, 0, &window);
  }
  for (int tries = 1; tries <= kWindowTries; ++tries) {
    const std::size_t base = window.first * kWordBits;
    const std::size_t size = std::min(kBits, pool_.granules() - base);
    std::size_t start = 0;
    for (std::size_t end = 0; end < size && end - start < count;) {
      start = next_bit(window.words, false, end, size);
      end = next_bit(window.words, true, start, std::min(size, start + count));
    }
    if (count <= size - start) {
      const Extent run = Extent::between(base + start, base + start + count);
      holds_.announce(run);
      if (claim(run)) return run;
      window.used += kBits;  // another thread is here, so move on
      start = size;
    } else if (tries > 1) {
      break;
    }
    if (base + size == pool_.granules()) break;
    slide(window, (base + start) / kWordBits);
  }
  return take_first(count, window.first * kWordBits, &window);
}

/// The first run from `from` on, or else the lowest. After losing one to another thread it looks
/// beyond that one, or the two would go on to defeat each other.
std::optional<Extent> Allocator::take_first(std::size_t count, std::size_t from, Window* window) {
  for (;;) {
    std::optional<Extent> run;
    map_.search({.shortest = count, .longest = count, .from = from}, [&](Extent found) {
      run = found;
      return true;
    });
    if (run) {
      if (window != nullptr) slide(*window, run->first_word());
      holds_.announce(*run);
      if (claim(*run)) return run;
    } else if (from == 0) {
      return std::nullopt;
    }
    from = run && run->end() + count <= pool_.granules() ? run->end() : 0;
  }
}

bool Allocator::take_piece(Extent piece) {
  if (!windows_[0].has(piece.first_word())) slide(windows_[0], piece.first_word());
  holds_.announce_piece(piece);
  return claim(piece);
}

bool Allocator::claim(Extent run) {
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

/// Windows that overlap are kept alike, so a guess may come from any.
void Allocator::slide(Window& window, std::size_t first_word) {
  window.first = first_word;
  const std::size_t size = std::min(Window::kWords, words_for(pool_.granules()) - first_word);
  map_.read(std::span(window.words).first(size), first_word);
  for (Window& other : windows_) {
    for (std::size_t word = first_word; word < first_word + size; ++word) {
      if (other.has(word)) other.words[word - other.first] = window.words[word - first_word];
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

void Allocator::hold(std::span<const Extent> extents) {
  if (extents.size() == 1) return holds_.announce(extents.front());
  for (const Extent extent : extents) holds_.announce_piece(extent);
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
