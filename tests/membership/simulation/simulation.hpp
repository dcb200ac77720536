#pragma once

// Runs the shipped state machine of the control plane on simulated links and a simulated clock.
//
// A seed decides the job's size, the delays, and a script of messages, goodbyes, evictions, pauses,
// kills, resets and partitions (script.hpp). A partition may be one-way, or may reject connections.
// Many faults strike the sender of a vote. Every run must keep the invariants (invariants.hpp).
//
// `make simulate` runs a million jobs of 2 to 16 nodes and 30 of 4,096, and prints the seed of any
// that fails. Seven in eight of the small jobs have at most 5 nodes, and a partition of a large one
// cuts off about a sixteenth at most. `make test` runs a few thousand, and plants each Defect.
//
// The transport is modelled and not run. In particular, what a node has written before it closes is
// always delivered here; mesh_test.cpp tests on real sockets that a goodbye is.

#include <cstdint>
#include <string>

#include "farside/types.hpp"
#include "membership/simulation/script.hpp"

namespace farside::testing {

/// A fault to plant, by tampering with what the machines hear.
enum class Defect : std::uint8_t {
  kNone,
  kRefusalIsDeath,   ///< A firewall's refusal is taken for a death.
  kVoterForgets,     ///< A promise leaves out what was accepted before.
  kViewIsAltered,    ///< A view loses an entry as it is passed on.
  kGapIsHidden,      ///< A request to send again passes for an acknowledgement.
  kSilenceIsHidden,  ///< No node hears that a link is silent.
  kCloseOvertakes,   ///< A link delivers its end before its last packets.
};

/// What one run found, and how much it did.
struct SimulationResult {
  std::string violation;  ///< Its kind, a colon and the details. Empty if there was none.
  std::uint64_t packets = 0;
  std::uint64_t views = 0;
  std::size_t most_links = 0;  ///< That one node has made.
};

/// One run with `size` nodes, or 2 to 16 if that is 0. The seed decides all of it.
SimulationResult simulate(std::uint64_t seed, Rank size = 0, Defect defect = Defect::kNone);

/// One run of a script that is written out. The seed decides only the delays.
SimulationResult simulate(const Script& script, std::uint64_t seed);

}  // namespace farside::testing
