// Takes back the pins and the granules that dead nodes had on one host.
//
// A dead thread's hazard slots name the blocks that it may have pinned, but do not say whether it
// did. So nothing is subtracted from their counts. Each count is set to 0 at a moment when no
// living thread names the block. Until then the dead thread's slot stays as it is, for the next
// recovery.

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "objects/memory/heap/arena.hpp"

namespace farside::heaps {
namespace {

constexpr std::size_t kStatesInRead = 512;

}  // namespace

bool Arena::recover(const Ranks& dead) {
  const bool has_unpinned = dead.size() > unpinned_ && drop_dead_pins(dead);
  return allocator_.recover(dead, [&](allocator::Garbage& it) { find_roots(it); }) || has_unpinned;
}

bool Arena::drop_dead_pins(const Ranks& dead) {
  const allocator::Recovery recovery(pool_, states_.rank());
  if (!recovery.has_lock()) return false;
  const Hazards::Listed listed = hazards_.of(dead);
  const Hazards::Starts pending = recount(listed.has_more ? all_pinned() : listed.starts, dead);
  hazards_.clear(dead, pending);
  if (pending.empty()) unpinned_ = dead.size();
  return true;
}

Hazards::Starts Arena::all_pinned() {
  Hazards::Starts starts;
  std::vector<BlockState> states;
  for (std::size_t first = 0; first < states_.size(); first += kStatesInRead) {
    states.resize(std::min(kStatesInRead, states_.size() - first));
    node_.read(states, states_.subspan(first, states.size()).as<BlockState>());
    for (std::size_t i = 0; i < states.size(); ++i) {
      const BlockState state = states[i];
      if (state.pins != 0 || state.retired != 0 || state.recounting != 0) starts.insert(first + i);
    }
  }
  return starts;
}

/// Resets the counts of these blocks, and returns those that a living thread may still pin. A pin
/// that finds `recounting` is never taken off the count. So once the earlier pins have gone, an
/// unchanged count means that no new pin has come.
Hazards::Starts Arena::recount(const Hazards::Starts& starts, const Ranks& dead) {
  if (starts.empty()) return {};
  Ranks living;
  std::ranges::set_difference(pool_.owner().participants(), dead, std::back_inserter(living));
  for (const std::size_t start : starts) {
    for (BlockState seen; seen.recounting == 0;) {
      BlockState flagged = seen;
      flagged.recounting = 1;
      if (try_change(start, seen, flagged)) break;
    }
  }
  const Hazards::Listed earlier = hazards_.of(living);
  std::vector<std::pair<std::size_t, BlockState>> states;
  for (const std::size_t start : starts) states.emplace_back(start, state(start));
  const Hazards::Listed later = hazards_.of(living);

  Hazards::Starts pending;
  for (auto& [start, seen] : states) {
    const BlockState unpinned = {.granules = seen.granules, .tag = seen.tag};
    const bool is_done =
        !earlier.may_include(start) && !later.may_include(start) &&
        (seen.retired != 0 ? try_free(start, seen) : try_change(start, seen, unpinned));
    if (!is_done) pending.insert(start);
  }
  return pending;
}

void Arena::find_roots(allocator::Garbage& garbage) {
  for (const Word entry : read_quarantine()) {
    if (entry != 0) garbage.remove(Extent::between(entry - 1, entry));
  }
  std::vector<BlockState> states;
  for (std::size_t at = garbage.next(0); at < states_.size(); at = garbage.next(at)) {
    states.resize(std::min(kStatesInRead, states_.size() - at));
    node_.read(states, states_.subspan(at, states.size()).as<BlockState>());
    for (const BlockState state : states) {
      if (state.granules != 0) garbage.remove(Extent::between(at, at + state.granules));
      ++at;
    }
  }
}

}  // namespace farside::heaps
