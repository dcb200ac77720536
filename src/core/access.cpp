// The CPU's accesses that are not inline.

#include "farside/detail/access.hpp"

#include "base/sleepers.hpp"
#include "base/words.hpp"
#include "core/lane.hpp"
#include "core/misuse.hpp"
#include "core/registration.hpp"
#include "farside/detail/direct.hpp"

namespace farside::detail {
namespace {

/// A place that is not registered is null, stale, or the checker's.
core::Simulator& simulator_of(Place place, Where where) {
  if (!core::is_simulated(place)) core::throw_bad_local(place, where);
  core::Lane* lane = core::current_lane;
  if (lane == nullptr || lane->simulator == nullptr) {
    core::misuse(where,
                 "this thread is not attached to the Local's node; start it with Node::spawn, or "
                 "give it a farside::Attachment");
  }
  lane->where = where;
  return *lane->simulator;
}

/// Not inlined, so that a real load has no registers to save.
[[gnu::noinline]] void load_simulated(void* to, Place from, std::size_t size, Where where) {
  simulator_of(from, where).load(to, from, size);
}

}  // namespace

void load_bytes(void* to, Place from, std::size_t size, Where where) {
  if (!is_registered(from) && size != 0) return load_simulated(to, from, size, where);
  this_thread.loaded = true;
  if (base::is_few_words(reinterpret_cast<std::uintptr_t>(from.address), size)) {
    return base::copy_few_words(to, from.address, size);
  }
  base::load_words(to, from.address, size);
}

void store_bytes(Place to, const void* from, std::size_t size, Where where) {
  if (size == 0) return;
  if (!is_registered(to)) return simulator_of(to, where).store(to, from, size);
  base::store_words(to.address, from, size);
  this_thread.unfenced = true;
  wake(*Registration::of(to.key)->sleepers);
}

Word indirect_fetch_add(Place at, Word n, Where where) {
  return simulator_of(at, where).update(at, {fabric::Atomic::Kind::kFetchAdd, n, 0});
}

Word indirect_compare_swap(Place at, Word expected, Word desired, Where where) {
  return simulator_of(at, where).update(at,
                                        {fabric::Atomic::Kind::kCompareSwap, expected, desired});
}

void* open_view(Place at, std::size_t size, Where where) {
  if (!is_registered(at) && size != 0) return simulator_of(at, where).view(at);
  if (!__atomic_load_n(&stores_are_untracked, __ATOMIC_RELAXED)) {
    __atomic_store_n(&stores_are_untracked, true, __ATOMIC_RELAXED);
  }
  if (size == 0) return at.address;
  auto& sleepers = static_cast<base::NodeSleepers&>(*Registration::of(at.key)->sleepers);
  if (!sleepers.has_view && !sleepers.has_view.exchange(true)) {
    base::wake(sleepers.for_any_write);  // they must poll from now on
  }
  return at.address;
}

}  // namespace farside::detail

void farside::Call::report_end() const noexcept { core::current_lane->simulator->end_call(*this); }
