#include "core/live/arena.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/system.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::core {
namespace {

/// Two cache lines, since processors fetch them in pairs.
constexpr std::size_t kGranule = 128;
constexpr std::size_t kFirstSegment = 128 << 10;
constexpr std::size_t kMaxSegments = 63;

/// A smaller block is quicker to zero than to discard and fault in again.
constexpr std::size_t kWorthDiscarding = 64 << 10;
/// Once more than this much freed memory has been zeroed in place, its pages go back to the kernel.
constexpr std::size_t kMostResident = 1 << 20;

std::size_t page_of(std::size_t offset) { return offset / base::page_size() * base::page_size(); }
std::size_t next_page(std::size_t offset) { return base::round_up(offset, base::page_size()); }

/// Without this check the kernel would grant the pages, and kill the process when it touched them.
void check_machine_has(std::size_t bytes, std::size_t copies) {
  constexpr std::size_t kWorthAsking = 1 << 20;
  if (bytes < kWorthAsking) return;
  const std::size_t available = base::available_memory();
  if (bytes * copies <= available) return;
  throw ResourceError(fmt::format(
      "too much memory: {}{} is wanted and this machine has {} available; use fewer elements or "
      "fewer hosts",
      base::format_bytes(bytes), copies > 1 ? fmt::format(" on each of {} nodes", copies) : "",
      base::format_bytes(available)));
}

}  // namespace

Block Arena::allocate(std::size_t bytes, std::size_t alignment, Peers hosts) {
  const auto is_here = [&](Rank rank) { return std::ranges::binary_search(neighbours_, rank); };
  check_machine_has(bytes, static_cast<std::size_t>(std::ranges::count_if(hosts, is_here)));
  return cut(bytes, alignment, numa_.choose());
}

Block Arena::reserve(std::size_t bytes, std::size_t alignment) {
  const NumaNode numa_node = numa_.choose();
  fabric::Reservation* reservation = bytes > fabric::kFirstPrefixBytes
                                         ? fabric_.reserve(next_page(bytes), place_on(numa_node))
                                         : nullptr;
  if (reservation == nullptr) return cut(bytes, alignment, numa_node);
  return {kMaxSegments + 1, 0, next_page(bytes), reservation->place(), reservation};
}

fabric::Prepare Arena::place_on(NumaNode numa_node) const {
  return [this, numa_node](std::span<std::byte> pages) {
    if (numa_node) numa_.apply(pages, *numa_node);
  };
}

Block Arena::cut(std::size_t bytes, std::size_t alignment, NumaNode numa_node) {
  const std::size_t size = base::round_up(std::max<std::size_t>(bytes, 1), kGranule);
  const std::size_t padding = std::max(alignment, kGranule) - kGranule;
  const std::scoped_lock lock(mutex_);
  const auto best = fits_.lower_bound({numa_node, size + padding, 0, 0});
  const bool fits = best != fits_.end() && std::get<NumaNode>(*best) == numa_node;
  const auto [node, room, index, start] = fits ? *best : grow(next_page(size), numa_node);

  const std::size_t offset = base::round_up(start, alignment);
  remove_gap(index, start);
  if (offset > start) add_gap(index, start, offset);
  if (offset + size < start + room) add_gap(index, offset + size, start + room);
  Segment& segment = segments_[index];
  if (const auto kept = segment.resident.find(offset);
      kept != segment.resident.end() && kept->second <= size) {
    resident_bytes_ -= next_page(kept->second);
    segment.resident.erase(kept);
  }
  return {index + 1, offset, size, segment.memory->place() + offset};
}

Arena::Fit Arena::add_gap(std::size_t index, std::size_t start, std::size_t end) {
  segments_[index].gaps.emplace(start, end - start);
  return *fits_.emplace(segments_[index].numa_node, end - start, index, start).first;
}

void Arena::remove_gap(std::size_t index, std::size_t start) {
  Segment& segment = segments_[index];
  fits_.erase({segment.numa_node, segment.gaps.extract(start).mapped(), index, start});
}

Arena::Fit Arena::grow(std::size_t needed, NumaNode numa_node) {
  if (segments_.size() == kMaxSegments) {
    throw ResourceError(fmt::format(
        "too much memory: all {} segments are full; use fewer, larger regions", kMaxSegments));
  }
  const std::size_t generous = std::clamp(total_ / 2, kFirstSegment, limits::kMaxRegionBytes);
  std::size_t size = std::max(needed, base::round_up(generous, base::page_size()));
  std::unique_ptr<fabric::Segment> memory;
  try {
    memory = fabric_.allocate(size, place_on(numa_node));
  } catch (const ResourceError&) {
    if (size == needed) throw;
    memory = fabric_.allocate(size = needed, place_on(numa_node));
  }
  segments_.push_back({std::move(memory), size, numa_node});
  total_ += size;
  return add_gap(segments_.size() - 1, 0, size);
}

void Arena::free(const Block& block) {
  if (block.reservation != nullptr) return fabric_.release(*block.reservation);
  const std::scoped_lock lock(mutex_);
  const std::size_t index = block.segment - 1;
  Segment& segment = segments_[index];
  std::size_t start = block.offset;
  std::size_t end = start + block.size;
  if (block.size >= kWorthDiscarding &&
      segment.memory->discard(next_page(start), page_of(end) - next_page(start))) {
    zero(segment, start, next_page(start));
    zero(segment, page_of(end), end);
  } else {
    zero(segment, start, end);
  }

  if (const auto after = segment.gaps.find(end); after != segment.gaps.end()) {
    end += after->second;
    remove_gap(index, after->first);
  }
  if (const auto next = segment.gaps.lower_bound(start); next != segment.gaps.begin()) {
    if (const auto [before, size] = *std::prev(next); before + size == start) {
      start = before;
      remove_gap(index, start);
    }
  }
  add_gap(index, start, end);
  if (resident_bytes_ > kMostResident) discard_resident();
}

void Arena::zero(Segment& segment, std::size_t start, std::size_t end) {
  if (start == end) return;
  std::memset(segment.memory->place().address + start, 0, end - start);
  std::size_t& kept = segment.resident[start];
  resident_bytes_ -= next_page(kept);
  kept = std::max(kept, end - start);
  resident_bytes_ += next_page(kept);
}

/// Gives the kernel back each wholly free page that a `resident` range touches.
void Arena::discard_resident() {
  for (Segment& segment : segments_) {
    for (const auto& [start, size] : std::exchange(segment.resident, {})) {
      auto gap = segment.gaps.upper_bound(start);
      if (gap != segment.gaps.begin()) --gap;
      for (; gap != segment.gaps.end() && gap->first < start + size; ++gap) {
        const std::size_t from = std::max(page_of(start), next_page(gap->first));
        const std::size_t to = std::min(next_page(start + size), page_of(gap->first + gap->second));
        if (from < to) std::ignore = segment.memory->discard(from, to - from);
      }
    }
  }
  resident_bytes_ = 0;
}

BlockLocator Arena::locator_of(const Block& block, bool relaxed_ordering) const {
  if (block.reservation != nullptr) {
    return {block.segment, fabric::kFirstPrefixBytes, 0,
            block.reservation->descriptor(relaxed_ordering)};
  }
  const std::scoped_lock lock(mutex_);
  const Segment& segment = segments_[block.segment - 1];
  return {block.segment, segment.size, block.offset,
          relaxed_ordering ? segment.memory->relaxed_descriptor() : segment.memory->descriptor()};
}

}  // namespace farside::core
