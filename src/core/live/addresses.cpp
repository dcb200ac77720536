#include "core/live/addresses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::core {
namespace {

using detail::Address;
using detail::kChunkBits;

constexpr Word kChunks = Word{1} << (detail::kTagShift - kChunkBits);
constexpr Word kFirstColumns = 16;

constinit std::atomic<Word> next_in_process = 1;

Word chunk_of(Address address) { return (address >> kChunkBits) % kChunks; }
std::size_t owner_of(Address address) { return address >> detail::kRankShift; }

/// How many chunks hold a region's bytes and the address after them, where an empty span may start.
Word chunks_of(Address start, std::size_t bytes) {
  return ((start + bytes) >> kChunkBits) - (start >> kChunkBits) + 1;
}

/// One address in each chunk that `chunks_of` counts.
std::vector<Address> each_chunk(Address start, std::size_t bytes) {
  std::vector<Address> chunks(chunks_of(start, bytes));
  for (Word chunk = 0; chunk < chunks.size(); ++chunk)
    chunks[chunk] = start + (chunk << kChunkBits);
  return chunks;
}

}  // namespace

AddressSpace::AddressSpace(Rank rank) : rank_(rank), next_(next_in_process) {}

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
  next_in_process = next_;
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
    : fabric_(fabric), closed_(static_cast<std::size_t>(size)), sleepers_(closed_.size(), &own) {
  make_table(kFirstColumns);
}

/// Only the pages that get a window take memory.
void WindowTable::make_table(Word columns) {
  const Word row_bytes = columns * sizeof(Window);
  windows_ = {.ranks = closed_.size(),
              .table = tables_.emplace_back(closed_.size() * row_bytes).data(),
              .row_bits = static_cast<Word>(std::countr_zero(row_bytes)),
              .column_mask = row_bytes - sizeof(Window),
              .sleepers = sleepers_.data()};
}

Windows WindowTable::windows() {
  const std::scoped_lock lock(mutex_);
  return windows_;
}

fabric::Window WindowTable::import(Rank owner, const BlockLocator& locator) {
  std::unique_lock lock(mutex_);
  auto segment = segments_.find({owner, locator.descriptor});
  if (segment == segments_.end()) {
    lock.unlock();  // an import may wait for the control thread, which closes windows
    const fabric::Window imported = fabric_.import(owner, locator.descriptor, locator.segment_size);
    lock.lock();
    segment = segments_.try_emplace({owner, locator.descriptor}, imported).first;
  }
  return {segment->second.base + locator.offset, segment->second.key};
}

/// On `shm` an import costs a file and a mapping, and in a large job most are never used.
void WindowTable::open(const Location& location, std::size_t bytes) {
  constexpr std::size_t kSmallJob = 16;
  constexpr std::size_t kMostDeferredPerRank = 8;
  const Deferred deferred = {location, bytes};
  std::unique_lock lock(mutex_);
  if (closed_.at(owner_of(location.start))) return;
  deferred_.insert_or_assign(location.start, deferred);
  if (fabric_.is_direct() && closed_.size() > kSmallJob &&
      deferred_.size() <= kMostDeferredPerRank * closed_.size()) {
    return;
  }
  lock.unlock();
  try {
    open_deferred(deferred);
  } catch (...) {
    close(location.start);
    throw;
  }
}

void WindowTable::open_deferred(const Deferred& deferred) {
  const Location& location = deferred.location;
  const std::size_t bytes = deferred.registered_at_first();
  const bool can_grow = bytes < deferred.bytes;
  const std::size_t owner = owner_of(location.start);
  const auto is_closed = [&]() -> bool {
    const std::scoped_lock lock(mutex_);
    return closed_.at(owner);
  };
  if (is_closed()) return;

  Window window = {
      .start = location.start << Window::kShift, .size = bytes, .words = bytes / sizeof(Word)};
  try {
    const fabric::Window block =
        can_grow ? fabric_.import(static_cast<Rank>(owner), location.block.descriptor, bytes)
                 : import(static_cast<Rank>(owner), location.block);
    window.base = block.base;
    window.key = static_cast<std::uint32_t>(block.key);
    if (location.sleepers.segment != 0) {
      const Word sleepers = import(static_cast<Rank>(owner), location.sleepers).base;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      std::atomic_ref(sleepers_[owner]).store(reinterpret_cast<detail::Sleepers*>(sleepers));
    }
  } catch (const PeerError&) {
    // The owner did its part and then failed. All participants succeed, and a use reports it.
    if (is_closed()) return;
    throw;
  }

  const std::scoped_lock lock(mutex_);
  // The owner may have failed meanwhile, or another thread may have opened the window.
  if (closed_[owner] || deferred_.erase(location.start) == 0) return;
  window.sleepers = &windows_.sleepers_of(owner);
  if (can_grow) reserved_.emplace(location.start, deferred);
  insert(*open_.emplace(location.start, window).first);
}

void WindowTable::grow(const Deferred& reserved, std::size_t size) {
  const Address start = reserved.location.start;
  const fabric::Prefix prefix =
      fabric_.extend(static_cast<Rank>(owner_of(start)), reserved.location.block.descriptor, size);
  const std::scoped_lock lock(mutex_);
  const auto region = open_.find(start);
  if (region == open_.end() || region->second.size >= prefix.size) return;
  Window& window = region->second;
  window.key = static_cast<std::uint32_t>(prefix.window.key);
  window.size = std::min(prefix.size, reserved.bytes);
  window.words = window.size / sizeof(Word);
  insert(*region);
}

/// A host's regions never collide in a table as large as the one in its AddressSpace.
void WindowTable::insert(const Open& added) {
  for (bool fits = try_insert(added); !fits;) {
    for (const Open& region : open_) clear_windows(region);
    make_table((Word{2} << windows_.row_bits) / sizeof(Window));
    fits = std::ranges::all_of(open_, [&](const Open& region) { return try_insert(region); });
  }
}

/// False if another region already has one of the table entries that this one needs.
bool WindowTable::try_insert(const Open& region) {
  const Window& window = region.second;
  return std::ranges::all_of(each_chunk(region.first, window.size), [&](Address chunk) {
    Window& place = windows_.at(chunk);
    if (place.size == 0) {
      place.start = window.start;
      place.base = window.base;
      place.sleepers = window.sleepers;
    }
    if (place.start != window.start) return false;
    std::atomic_ref(place.key).store(window.key);  // a later key covers all that an earlier one did
    // These are stored last, since other threads test them before they read the rest.
    std::atomic_ref(place.size).store(window.size);
    std::atomic_ref(place.words).store(window.words);
    return true;
  });
}

void WindowTable::clear_windows(const Open& region) {
  for (const Address chunk : each_chunk(region.first, region.second.size)) {
    Window& place = windows_.at(chunk);
    if (place.start != region.second.start) continue;
    std::atomic_ref(place.words).store(0);
    std::atomic_ref(place.size).store(0);
  }
}

void WindowTable::close(Address start) {
  const std::scoped_lock lock(mutex_);
  deferred_.erase(start);
  reserved_.erase(start);
  const auto region = open_.find(start);
  if (region == open_.end()) return;
  clear_windows(*region);
  open_.erase(region);
}

void WindowTable::close_all(Rank owner) {
  const std::scoped_lock lock(mutex_);
  const auto rank = static_cast<std::size_t>(owner);
  closed_[rank] = true;
  auto window = open_.lower_bound(Address{rank} << detail::kRankShift);
  for (; window != open_.end() && owner_of(window->first) == rank; window = open_.erase(window)) {
    clear_windows(*window);
  }
}

std::optional<Window> WindowTable::find(Address address, std::size_t size) {
  std::unique_lock lock(mutex_);
  const Address untagged = address & ~detail::kTagMask;
  const auto after = deferred_.upper_bound(untagged);
  if (after != deferred_.begin() && owner_of(std::prev(after)->first) == owner_of(address)) {
    const Deferred deferred = std::prev(after)->second;
    lock.unlock();
    open_deferred(deferred);
    lock.lock();
  }
  for (;;) {
    const auto next = open_.upper_bound(untagged);
    if (next == open_.begin()) return std::nullopt;
    auto [start, window] = std::pair<Address, Window>(*std::prev(next));
    const auto reserved = reserved_.find(start);
    const std::size_t bytes = reserved == reserved_.end() ? window.size : reserved->second.bytes;
    if (untagged >> kChunkBits > (start + bytes) >> kChunkBits) return std::nullopt;
    const std::size_t offset = untagged - start;
    if (offset > bytes || size > bytes - offset) window.size = bytes;  // for the caller's error
    if (window.size == bytes || offset + size <= window.size) return window;
    const Deferred growing = reserved->second;
    lock.unlock();
    grow(growing, offset + size);
    lock.lock();
  }
}

}  // namespace farside::core
