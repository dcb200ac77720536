// Allocating a block on one host, and giving its granules back.
//
// A pointer carries an 8-bit tag, which rises each time that a block at its address is freed, so
// that a stale pointer is refused. An address that has used its last tag goes into quarantine until
// 1,024 others have, or one for each 16 KiB of a smaller heap. A full heap empties the quarantine.

#include "objects/memory/heap/arena.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

namespace farside::heaps {
namespace {

constexpr std::size_t kMaxQuarantine = 1024;  // granules

void fill(Node& node, RemoteSpan<std::byte> block, const void* value) {
  static constexpr std::array<std::byte, 8192> kZeroes = {};
  for (std::size_t done = 0; done < block.size(); done += kZeroes.size()) {
    const std::size_t size = std::min(kZeroes.size(), block.size() - done);
    const std::byte* from =
        value != nullptr ? static_cast<const std::byte*>(value) + done : kZeroes.data();
    node.put(block.subspan(done, size), std::span(from, size));
  }
}

/// The state of a granule that leaves the quarantine. Its tag is random, so that a loop does not
/// meet an old pointer in every round, and so that a check which comes this far is incomplete.
Word random_tag() {
  std::uint8_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0) bits = 0;
  return std::bit_cast<Word>(BlockState{.tag = bits & (BlockState::kLastTag / 2)});
}

}  // namespace

HeapMemory::HeapMemory(const Object& heap, std::size_t granules, const Ranks& hosts, Where where)
    : pool(heap, granules, hosts, where),
      blocks(heap, "blocks", granules, {.hosts = hosts}, where),
      states(heap, "states", granules, {.hosts = hosts}, where),
      hazards(heap, "hazards", pool.row_count() * Hazards::kRowWords, {.hosts = hosts}, where),
      quarantine(heap, "quarantine", 1 + std::clamp<std::size_t>(granules / 256, 1, kMaxQuarantine),
                 {.hosts = hosts}, where) {}

Arena::Arena(const HeapMemory& memory, Rank host)
    : pool_(memory.pool),
      node_(pool_.node()),
      blocks_(memory.blocks.span_on(host)),
      states_(memory.states.span_on(host)),
      quarantined_(memory.quarantine.on(host)),
      quarantine_(memory.quarantine.span_on(host).subspan(1, memory.quarantine.size() - 1)),
      allocator_(pool_, host),
      hazards_(pool_, memory.hazards.span_on(host)) {}

Remote<std::byte> Arena::allocate(std::size_t bytes, const void* value) {
  Remote<std::byte> block = try_allocate(bytes, value);
  if (!block && recover(pool_.dead_on(blocks_.rank()))) block = try_allocate(bytes, value);
  if (!block && empty_quarantine()) block = try_allocate(bytes, value);
  return block;
}

Remote<std::byte> Arena::try_allocate(std::size_t bytes, const void* value) {
  const Allocator::Scope scope(allocator_);
  const std::size_t count = granules_for(bytes);
  const std::optional<Extent> run = allocator_.take(count);
  if (!run) return {};
  const auto block = blocks_.subspan(run->start, count).bytes().subspan(0, bytes);
  fill(node_, block, value);
  const BlockState opened = {.granules = count & BlockState::kMaxGranules};
  // An atomic does not pass the puts before it, so they have landed when this returns.
  const Word tag = add(run->start, std::bit_cast<Word>(opened)).tag;
  return Remote<std::byte>::unpack(block.start().pack() | tag << detail::kTagShift);
}

std::size_t Arena::free_granules() {
  recover(pool_.dead_on(blocks_.rank()));
  const std::vector<Word> entries = read_quarantine();
  std::size_t count = entries.size() - static_cast<std::size_t>(std::ranges::count(entries, 0U));
  allocator_.search({}, [&](Extent run) {
    count += run.granules;
    return false;
  });
  return count;
}

void Arena::give_back(Extent block, bool had_last_tag) {
  if (had_last_tag) {
    allocator_.keep();
    if (block.granules > 1) allocator_.release(Extent::between(block.start + 1, block.end()));
    replace_in_quarantine(node_.fetch_add(quarantined_, 1) % quarantine_.size(), block.start + 1);
  } else {
    allocator_.release(block);
  }
  node_.global_fence(blocks_.rank());  // or a node that is told of the room may not find it
}

/// Puts `entry` at `place` in the quarantine, and frees the granule that was there.
void Arena::replace_in_quarantine(std::size_t place, Word entry) {
  Word old = 0;
  const auto try_swap = [&](Word desired) {
    const Word found = node_.compare_swap(quarantine_[place], old, desired);
    return std::exchange(old, found) == found;
  };
  for (;;) {
    const Extent granule = Extent::between(old - 1, old);
    if (old != 0 && !allocator_.reserve(std::span(&granule, 1), [&] { return try_swap(old); }))
      continue;
    if (try_swap(entry)) break;
  }
  if (old == 0) return;
  add(old - 1, random_tag());
  allocator_.release(Extent::between(old - 1, old));
}

std::vector<Word> Arena::read_quarantine() {
  std::vector<Word> entries(quarantine_.size());
  node_.read(entries, quarantine_);
  return entries;
}

/// Returns false if the quarantine was empty already.
bool Arena::empty_quarantine() {
  const Allocator::Scope scope(allocator_);
  const std::vector<Word> entries = read_quarantine();
  for (std::size_t place = 0; place < entries.size(); ++place) {
    if (entries[place] != 0) replace_in_quarantine(place, 0);
  }
  return std::ranges::any_of(entries, [](Word entry) { return entry != 0; });
}

}  // namespace farside::heaps
