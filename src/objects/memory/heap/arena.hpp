#pragma once

#include <array>
#include <vector>

#include "farside/objects/heap.hpp"
#include "objects/memory/allocator/allocator.hpp"
#include "objects/memory/heap/hazards.hpp"

namespace farside::heaps {

using allocator::Allocator;
using allocator::Extent;

/// The unit of allocation.
struct alignas(Heap::kGranuleBytes) Granule {
  std::array<std::byte, Heap::kGranuleBytes> bytes;
};

constexpr std::size_t granules_for(std::size_t bytes) {
  return (bytes + Heap::kGranuleBytes - 1) / Heap::kGranuleBytes;
}

/// A block as a pointer names it: by its first granule and its tag.
struct Block {
  std::size_t start = 0;
  Word tag = 0;
};

/// Each granule has one of these words, in a table beside the blocks. So a reader may pin a block
/// that has just been freed: that harms no data, and the next block there inherits the pin. Only
/// remote atomics change it, so all nodes agree on the order of a pin and a retire.
struct BlockState {
  static constexpr Word kMaxGranules = (Word{1} << 30) - 1;
  static constexpr Word kLastTag = detail::kTagMask >> detail::kTagShift;

  [[nodiscard]] bool is_of(Block block) const { return granules != 0 && tag == block.tag; }
  [[nodiscard]] bool is_live(Block block) const { return is_of(block) && retired == 0; }

  Word granules : 30 = 0;  ///< The size of the block that starts here; 0 if none does.
  Word retired : 1 = 0;
  Word recounting : 1 = 0;          ///< `pins` may count dead threads, so only a recovery frees it.
  Word tag : detail::kTagBits = 0;  ///< The tag of that block, or of the next to start here.
  Word pins : 24 = 0;
};
static_assert(granules_for(Heap::kMaxBytesPerHost) <= BlockState::kMaxGranules);

/// The network memory of a heap.
struct HeapMemory {
  HeapMemory(const Object& heap, std::size_t granules, const Ranks& hosts, Where where);

  allocator::Pool pool;
  Region<Granule> blocks;
  Region<Word> states;
  Region<Word> hazards;
  /// A count, and then a ring of granules that have used up their tags, each as its number plus
  /// one. They stay taken for a while, so that an old pointer does not come back soon.
  Region<Word> quarantine;
};

/// How one thread uses the blocks of one host.
class Arena {
 public:
  Arena(const HeapMemory& memory, Rank host);

  /// A new block that holds `value`, or zeroes if that is null. Null if there is no room.
  [[nodiscard]] Remote<std::byte> allocate(std::size_t bytes, const void* value);
  [[nodiscard]] std::size_t free_granules();

  /// Frees the block, or leaves that to the last thread that unpins it. Returns the state that it
  /// found, and does nothing unless the block is live. A right guess of the size saves round trips.
  [[nodiscard]] BlockState retire(Block block, std::size_t likely_granules);

  /// Keeps whatever block is at `start` from being reused. Returns the state that it found.
  [[nodiscard]] BlockState pin(std::size_t start, Pin& pin);
  void unpin(std::size_t start, Pin pin);

  [[nodiscard]] BlockState state(std::size_t start) { return add(start, 0); }

  /// Drops the pins of the `dead`, and frees what they had reserved. True if it may have made room.
  bool recover(const Ranks& dead);

 private:
  [[nodiscard]] Remote<std::byte> try_allocate(std::size_t bytes, const void* value);
  [[nodiscard]] bool try_free(std::size_t start, BlockState& expected);
  [[nodiscard]] bool try_change(std::size_t start, BlockState& expected, BlockState desired);
  BlockState add(std::size_t start, Word n);

  void give_back(Extent block, bool had_last_tag);
  void replace_in_quarantine(std::size_t place, Word entry);
  [[nodiscard]] std::vector<Word> read_quarantine();
  bool empty_quarantine();

  bool drop_dead_pins(const Ranks& dead);
  [[nodiscard]] Hazards::Starts all_pinned();
  [[nodiscard]] Hazards::Starts recount(const Hazards::Starts& starts, const Ranks& dead);
  void find_roots(allocator::Garbage& garbage);

  const allocator::Pool& pool_;
  Node& node_;
  RemoteSpan<Granule> blocks_;
  RemoteSpan<Word> states_;
  Remote<Word> quarantined_;
  RemoteSpan<Word> quarantine_;
  Allocator allocator_;
  Hazards hazards_;
  std::size_t unpinned_ = 0;  ///< How many dead participants are known to have no pins.
};

}  // namespace farside::heaps
