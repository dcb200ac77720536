#include "objects/stores/kv/record_allocator.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace farside::kv {
namespace {

// A thread's spare is at most 64 granules, and at most 1/4,096 of the host's.
constexpr std::size_t kMaxSpare = 64;
constexpr std::size_t kSparesPerHost = 4096;

/// A record is cut into short pieces only if the longer ones are too few.
constexpr std::array<std::size_t, 3> kShortestPieces = {256, 16, 1};

/// What is left of a record of `words` words after `piece`. The rest needs a word in the list.
std::size_t left_after(std::size_t words, Extent piece) {
  return words_in(piece) >= words ? 0 : words - words_in(piece) + 1;
}

}  // namespace

RecordAllocator::RecordAllocator(const allocator::Pool& pool, Rank host)
    : allocator_(pool, host), granules_(pool.granules()) {}

bool RecordAllocator::take(std::size_t words, std::vector<Extent>& extents) {
  const std::size_t granules = divide_up(words, kGranuleWords);
  extents.clear();
  if (has_spare_for(words)) {
    extents.push_back(Extent::between(spare_.start, spare_.start + granules));
    spare_ = Extent::between(extents[0].end(), spare_.end());
  }
  release_spare();
  if (!extents.empty()) return true;
  if (granules > granules_) return false;
  if (const std::optional<Extent> run = allocator_.take(granules)) {
    extents.push_back(*run);
    return true;
  }
  if (granules > 1 && take_pieces(words, extents)) return true;
  allocator_.release(extents);
  extents.clear();
  return false;
}

bool RecordAllocator::take_pieces(std::size_t words, std::vector<Extent>& extents) {
  while (words > 0) {
    const std::vector<Extent> pieces = find_pieces(words);
    if (pieces.empty()) return false;
    for (const Extent piece : pieces) {
      if (!allocator_.take_piece(piece)) continue;
      extents.push_back(piece);
      words = left_after(words, piece);
    }
  }
  return true;
}

/// Free runs that have room for `words` words together, or none.
std::vector<Extent> RecordAllocator::find_pieces(std::size_t words) {
  const std::size_t granules = divide_up(words, kGranuleWords);
  for (const std::size_t shortest : kShortestPieces) {
    if (shortest > granules) continue;
    std::vector<Extent> pieces;
    std::size_t left = words;
    allocator_.search({.shortest = shortest, .longest = granules}, [&](Extent run) {
      const std::size_t size = std::min<std::size_t>(run.granules, divide_up(left, kGranuleWords));
      left = left_after(left, pieces.emplace_back(Extent::between(run.start, run.start + size)));
      return left == 0;
    });
    if (left == 0) return pieces;
  }
  return {};
}

void RecordAllocator::recycle(std::span<const Extent> extents) {
  if (extents.size() > 1 || extents[0].granules > std::min(kMaxSpare, granules_ / kSparesPerHost)) {
    return release(extents);
  }
  allocator_.keep();
  spare_ = extents[0];  // the write has used or released the last one
}

void RecordAllocator::release(std::span<const Extent> extents) {
  allocator_.release(extents);
  release_spare();
}

void RecordAllocator::release_spare() {
  if (spare_.granules != 0) allocator_.release(std::exchange(spare_, {}));
}

}  // namespace farside::kv
