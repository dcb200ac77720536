// Noticing that a wait can never end, because every thread of the job is blocked.

#include <fmt/core.h>

#include <utility>

#include "core/live/live_host.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"
#include "farside/object.hpp"

namespace farside::core {

/// Only for an object's await, which watches network memory. The program's own may be watching a
/// clock, or a flag that a signal sets.
void LiveHost::check_not_deserted(StallWatch& watch, Peers depends_on) {
  const Call* call = Call::current();
  if (call == nullptr) return;
  const std::optional<Rank> deserter = directory_.first_finished(depends_on);
  if (!deserter || !look_for_stall(watch, *deserter)) return;
  misuse(call->where(),
         fmt::format("rank {} has finished, and every other thread of the job is blocked; let no "
                     "node return while another still waits for it",
                     *deserter));
}

/// Call it now and then. Once the job has stalled for `stall_timeout`, says what `awaited` is
/// doing.
std::optional<std::string> LiveHost::look_for_stall(StallWatch& watch, Rank awaited) {
  const Deadline now = Deadline::clock::now();
  if (!watch.last_look) watch.last_look = now;
  if (now - *watch.last_look < options_.stall_timeout / 2) return std::nullopt;
  watch.last_look = now;
  std::optional<std::string> state = probe_for_stall(awaited);
  // One look could catch a thread that is about to wake.
  if (!std::exchange(watch.stalled_before, state.has_value())) return std::nullopt;
  return state;
}

/// Asks every node whether all its threads are blocked. If so, says what `awaited` is doing.
std::optional<std::string> LiveHost::probe_for_stall(Rank awaited) {
  const auto state_of = [&](Rank peer) -> std::string {
    try {
      return mesh_.ask(peer, {&kAboutStall, 1});
    } catch (const PeerError&) {
      return "has left the job";
    }
  };
  const std::string state = state_of(awaited);
  // It may just have found the stall itself and failed, and then its cause says more.
  mourn();
  check_health({awaited});
  if (state.empty()) return std::nullopt;
  for (Rank peer = 0; peer < size(); ++peer) {
    if (state_of(peer).empty()) return std::nullopt;
  }
  return state;
}

/// Empty unless every thread here has been blocked for a while.
std::string LiveHost::describe_stall() const {
  const std::string building = directory_.in_progress();  // first: the builder may be giving up
  if (!crew_.all_blocked_since(Deadline::clock::now() - options_.stall_timeout / 2)) return {};
  return building.empty() ? "is waiting for something else" : "is building " + building;
}

}  // namespace farside::core
