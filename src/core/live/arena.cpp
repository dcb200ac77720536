#include "core/live/arena.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::core {
namespace {

/// Two cache lines, since processors fetch them in pairs.
constexpr std::size_t kGrain = 128;
constexpr std::size_t kFirstSegment = 128 << 10;
constexpr std::size_t kMaxSegments = (1 << detail::kSegmentBits) - 1;

/// The kernel would grant the pages, and kill the process when it touched them.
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
  const std::size_t size = base::round_up(std::max<std::size_t>(bytes, 1), kGrain);
  const std::optional<base::NumaNode> numa_node = locality_.choose();
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0;; ++index) {
    if (index == segments_.size()) grow(base::round_up(size, base::page_size()), numa_node);
    if (segments_[index].numa_node != numa_node) continue;
    if (const std::optional<Block> block = carve(index, size, alignment)) return *block;
  }
}

std::optional<Block> Arena::carve(std::size_t index, std::size_t size, std::size_t alignment) {
  Segment& segment = segments_[index];
  const auto gap = std::ranges::find_if(segment.gaps, [&](const auto& candidate) {
    return base::round_up(candidate.first, alignment) + size <= candidate.first + candidate.second;
  });
  if (gap == segment.gaps.end()) return std::nullopt;
  const std::size_t start = gap->first;
  const std::size_t end = start + gap->second;
  const std::size_t offset = base::round_up(start, alignment);
  segment.gaps.erase(gap);
  if (offset > start) segment.gaps[start] = offset - start;
  if (offset + size < end) segment.gaps[offset + size] = end - offset - size;
  return Block{index + 1, offset, size, segment.memory->place() + offset};
}

void Arena::grow(std::size_t needed, std::optional<base::NumaNode> numa_node) {
  if (segments_.size() == kMaxSegments) {
    throw ResourceError(fmt::format(
        "too much memory: all {} segments are full; use fewer, larger regions", kMaxSegments));
  }
  const std::size_t roomy = std::clamp(total_ / 2, kFirstSegment, limits::kMaxRegionBytes);
  std::size_t size = std::max(needed, base::round_up(roomy, base::page_size()));
  const auto direct = [&](std::span<std::byte> pages) {
    if (numa_node) locality_.direct(pages, *numa_node);
  };
  std::unique_ptr<fabric::Segment> memory;
  try {
    memory = fabric_.allocate(size, direct);
  } catch (const ResourceError&) {
    if (size == needed) throw;
    memory = fabric_.allocate(size = needed, direct);
  }
  segments_.push_back({std::move(memory), size, numa_node, {{0, size}}});
  total_ += size;
}

void Arena::free(const Block& block) {
  const std::scoped_lock lock(mutex_);
  Segment& segment = segments_[block.segment - 1];
  segment.memory->clear(block.offset, block.size);
  auto gap = segment.gaps.emplace(block.offset, block.size).first;
  const auto absorb_next = [&](auto left) {
    const auto right = std::next(left);
    if (right == segment.gaps.end() || left->first + left->second != right->first) return;
    left->second += right->second;
    segment.gaps.erase(right);
  };
  absorb_next(gap);
  if (gap != segment.gaps.begin()) absorb_next(std::prev(gap));
}

Directions Arena::directions_to(const Block& block) const {
  const std::scoped_lock lock(mutex_);
  const Segment& segment = segments_[block.segment - 1];
  return {block.segment, segment.size, block.offset, segment.memory->descriptor()};
}

WindowTable::WindowTable(fabric::Fabric& fabric, Rank size)
    : fabric_(fabric),
      closed_(static_cast<std::size_t>(size)),
      windows_(static_cast<std::size_t>(size) << detail::kSegmentBits) {}

detail::Address WindowTable::follow(Rank owner, const Directions& directions) {
  const std::size_t index =
      static_cast<std::size_t>(owner) << detail::kSegmentBits | directions.segment;
  const detail::Address address = index << detail::kOffsetBits | directions.offset;
  const auto is_wanted = [&] {
    return windows_.at(index).size == 0 && !closed_[static_cast<std::size_t>(owner)];
  };
  std::unique_lock lock(mutex_);
  if (!is_wanted()) return address;
  lock.unlock();  // an import may wait for the control thread, which closes windows
  try {
    const fabric::Window window =
        fabric_.import(owner, directions.descriptor, directions.segment_size);
    lock.lock();
    if (is_wanted()) {
      windows_[index] = {window.base, directions.segment_size,
                         static_cast<std::uint32_t>(window.key)};
    }
  } catch (const PeerError&) {
    // The owner did its part and then failed. All participants succeed, and a use reports it.
    lock.lock();
    if (is_wanted()) throw;
  }
  return address;
}

void WindowTable::close(Rank owner) {
  const std::scoped_lock lock(mutex_);
  closed_[static_cast<std::size_t>(owner)] = true;
  constexpr std::size_t kEach = std::size_t{1} << detail::kSegmentBits;
  for (Window& window :
       std::span(windows_).subspan(static_cast<std::size_t>(owner) * kEach, kEach)) {
    if (window.size != 0) __atomic_store_n(&window.size, 0, __ATOMIC_SEQ_CST);
  }
}

}  // namespace farside::core
