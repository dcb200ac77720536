#include "core/live/addresses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::core {
namespace {

using detail::Address;
using detail::kChunkBits;

constexpr Word kChunks = Word{1} << (detail::kTagShift - kChunkBits);

Word chunk_of(Address address) { return (address >> kChunkBits) % kChunks; }
std::size_t owner_of(Address address) { return address >> detail::kRankShift; }

/// Those of a region's bytes, and of the address behind them, where an empty span may start.
Word chunks_of(Address start, std::size_t bytes) {
  return ((start + bytes) >> kChunkBits) - (start >> kChunkBits) + 1;
}

bool is_open(const Window& window) { return window.start != Window().start; }

void shut(Window& window) {
  std::atomic_ref(window.start).store(Window().start);
  std::atomic_ref(window.size).store(0);
}

/// Its size comes last, since a thread that looks reads it first.
void fill(Window& slot, const Window& window) {
  slot.base = window.base;
  slot.key = window.key;
  std::atomic_ref(slot.start).store(window.start);
  std::atomic_ref(slot.size).store(window.size);
}

}  // namespace

Address AddressSpace::take(const Block& block) {
  const Word skew = block.offset % limits::kMaxAlignment;
  const Word count = chunks_of(skew, block.size);
  while (taken_.size() < std::min(2 * (chunks_in_use_ + count), kChunks)) double_table();
  for (Word found = 0, looked = 0; found < count; ++next_) {
    if (++looked > taken_.size() + 2 * count) {
      if (taken_.size() == kChunks) {
        throw ResourceError(fmt::format(
            "too many regions: a node hosts at most {} at once, and one counts again for each {} "
            "MiB that it has; use fewer",
            kChunks - 1, 1 << (kChunkBits - 20)));
      }
      double_table();
      looked = 0;
    }
    next_ %= kChunks;
    found = next_ == 0 || taken_[next_ % taken_.size()] ? 0 : found + 1;
  }
  const Word first = next_ - count;
  runs_.emplace(first, count);
  chunks_in_use_ += count;
  mark(first, count, true);
  return static_cast<Address>(rank_) << detail::kRankShift | first << kChunkBits | skew;
}

void AddressSpace::give_back(Address address) {
  const auto run = runs_.extract(chunk_of(address));
  chunks_in_use_ -= run.mapped();
  mark(run.key(), run.mapped(), false);
}

void AddressSpace::mark(Word first, Word count, bool taken) {
  for (Word chunk = first; chunk < first + count; ++chunk) taken_[chunk % taken_.size()] = taken;
}

void AddressSpace::double_table() {
  taken_.assign(2 * taken_.size(), false);
  for (const auto& [first, count] : runs_) mark(first, count, true);
}

WindowTable::WindowTable(fabric::Fabric& fabric, Rank size, detail::Sleepers& own)
    : fabric_(fabric), closed_(static_cast<std::size_t>(size)), windows_(closed_.size()) {
  for (Windows& windows : windows_) windows = {tables_.emplace_back(1).data(), 0, &own};
}

fabric::Window WindowTable::import(Rank owner, const Directions& directions) {
  std::unique_lock lock(mutex_);
  auto segment = segments_.find({owner, directions.segment});
  if (segment == segments_.end()) {
    lock.unlock();  // an import may wait for the control thread, which closes windows
    const fabric::Window imported =
        fabric_.import(owner, directions.descriptor, directions.segment_size);
    lock.lock();
    segment = segments_.try_emplace({owner, directions.segment}, imported).first;
  }
  return {segment->second.base + directions.offset, segment->second.key};
}

/// On `shm` an import costs a file and a mapping, and in a large job most are never used.
void WindowTable::open(const Location& location, std::size_t bytes) {
  constexpr std::size_t kSmallJob = 16;
  constexpr std::size_t kMostDeferredPerRank = 8;
  const Deferred deferred = {location, bytes};
  std::unique_lock lock(mutex_);
  if (closed_.at(owner_of(location.start))) return;
  deferred_.insert_or_assign(location.start, deferred);
  if (windows_.size() > kSmallJob && deferred_.size() <= kMostDeferredPerRank * windows_.size()) {
    return;
  }
  lock.unlock();
  try {
    open_deferred(deferred);
  } catch (...) {
    close(location.start, bytes);
    throw;
  }
}

void WindowTable::open_deferred(const Deferred& deferred) {
  const Location& location = deferred.location;
  const std::size_t bytes = deferred.bytes;
  const std::size_t owner = owner_of(location.start);
  const auto is_closed = [&]() -> bool {
    const std::scoped_lock lock(mutex_);
    return closed_.at(owner);
  };
  if (is_closed()) return;
  Windows& windows = windows_[owner];
  Window window = {.start = location.start, .size = bytes};
  try {
    const fabric::Window block = import(static_cast<Rank>(owner), location.block);
    window.base = block.base;
    window.key = static_cast<std::uint32_t>(block.key);
    if (location.sleepers.segment != 0) {
      const Word sleepers = import(static_cast<Rank>(owner), location.sleepers).base;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      std::atomic_ref(windows.asleep).store(reinterpret_cast<detail::Sleepers*>(sleepers));
    }
  } catch (const PeerError&) {
    // The owner did its part and then failed. All participants succeed, and a use reports it.
    if (is_closed()) return;
    throw;
  }

  const std::scoped_lock lock(mutex_);
  if (closed_[owner] || deferred_.erase(location.start) == 0) return;  // another thread was first
  const Word first = chunk_of(window.start);
  const Word count = chunks_of(window.start, bytes);
  const auto has_room = [&] {
    for (Word chunk = first; chunk < first + count; ++chunk) {
      if (is_open(windows.slots[chunk & windows.mask])) return false;
    }
    return count <= windows.mask + 1;
  };
  while (windows.mask + 1 < kChunks && !has_room()) double_table(windows);
  for (Word chunk = first; chunk < first + count; ++chunk) {
    fill(windows.slots[chunk & windows.mask], window);
  }
}

void WindowTable::double_table(Windows& windows) {
  const Word mask = 2 * windows.mask + 1;
  std::vector<Window>& larger = tables_.emplace_back(mask + 1);
  for (Word index = 0; index <= windows.mask; ++index) {
    const Window& window = windows.slots[index];
    if (!is_open(window)) continue;
    const Word first = chunk_of(window.start);
    larger[(first + ((index - first) & windows.mask)) & mask] = window;
  }
  // In this order, a thread that looks meanwhile stays inside the table that it gets.
  std::atomic_ref(windows.slots).store(larger.data());
  std::atomic_ref(windows.mask).store(mask);
}

void WindowTable::close(Address start, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  deferred_.erase(start);
  const Windows& windows = windows_[owner_of(start)];
  for (Word chunk = 0; chunk < chunks_of(start, bytes); ++chunk) {
    Window& window = windows.slots[(chunk_of(start) + chunk) & windows.mask];
    if (window.start == start) shut(window);
  }
}

void WindowTable::close_all(Rank owner) {
  const std::scoped_lock lock(mutex_);
  closed_[static_cast<std::size_t>(owner)] = true;
  const Windows& windows = windows_[static_cast<std::size_t>(owner)];
  for (Window& window : std::span(windows.slots, windows.mask + 1)) {
    if (is_open(window)) shut(window);
  }
}

Window WindowTable::at(Address address) {
  std::unique_lock lock(mutex_);
  const auto after = deferred_.upper_bound(address & ~detail::kTagMask);
  if (after != deferred_.begin() && owner_of(std::prev(after)->first) == owner_of(address)) {
    const Deferred deferred = std::prev(after)->second;
    lock.unlock();
    open_deferred(deferred);
    lock.lock();
  }
  return windows_[owner_of(address)].at(address);
}

}  // namespace farside::core
