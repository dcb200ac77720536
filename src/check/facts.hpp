#pragma once

#include <compare>
#include <ranges>
#include <set>

#include "farside/types.hpp"

namespace farside::checker {

/// Something about a program that a search finds out on its way, and must know from its start. The
/// search assumes the cheapest case, and starts again whenever that turns out to be wrong.
struct Fact {
  enum Kind : std::uint8_t {
    kBuildingWaits,  ///< This search looks for nodes that wait for each other to build.
    kCut,       ///< In allocation `key`, a word is accessed in parts. `Locations` has the value.
    kRacy,      ///< On rank `key`, threads race for the ordinary word with the name `value`.
    kThread,    ///< Thread `key` is on rank `value % 256`, and has the number `value / 256`.
    kDaemon,    ///< Object `key` has a daemon on rank `value`.
    kStateful,  ///< What loop `key` leaves behind is read later.
    kUnrolled,  ///< The writes of turn `value` of loop `key` matter.
    // A replay does without the rest.
    kLeftover,   ///< A turn of loop `key` may leave the Leftover `value` behind.
    kPolls,      ///< On rank `key`, a loop that was cut short posts puts (1) or other requests (0).
    kJob,        ///< The program makes a job.
    kLateBuild,  ///< What it builds, or when, may depend on what other threads do.
  };

  Kind kind;
  Word key = 0;
  Word value = 0;

  friend auto operator<=>(const Fact&, const Fact&) = default;
};

using Facts = std::set<Fact>;

/// The facts of one kind about one key.
inline auto about(const Facts& facts, Fact::Kind kind, Word key) {
  return std::ranges::subrange(facts.lower_bound({kind, key}), facts.lower_bound({kind, key + 1}));
}

/// Thrown through the search when it has learnt a fact that voids what it has explored.
struct Restart {
  bool voids_histories;  ///< The threads must be run anew, too.
};

}  // namespace farside::checker
