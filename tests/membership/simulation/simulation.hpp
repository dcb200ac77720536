#pragma once

// The shipped state machine on simulated links and a simulated clock.

#include <cstdint>
#include <string>

#include "farside/types.hpp"
#include "membership/simulation/script.hpp"

namespace farside::testing {

/// A fault to plant, by tampering with what the machines hear.
enum class Defect : std::uint8_t {
  kNone,
  kRefusalIsDeath,   ///< A firewall's refusal passes for the kernel's word.
  kVoterForgets,     ///< A promise leaves out what was accepted before.
  kViewIsAltered,    ///< A view loses an entry as it is passed on.
  kGapIsHidden,      ///< A request to send again passes for an acknowledgement.
  kSilenceIsHidden,  ///< No node hears that a link is silent.
  kNewsOvertakes,    ///< A link delivers its end before its last packets.
};

struct Verdict {
  std::string violation;  ///< Its kind, a colon and the details. Empty if there was none.
  std::uint64_t packets = 0;
  std::uint64_t views = 0;
  std::size_t most_links = 0;  ///< That one node has made.
};

/// One run with `size` nodes, or 2 to 16 if that is 0. The seed decides all of it.
Verdict simulate(std::uint64_t seed, Rank size = 0, Defect defect = Defect::kNone);

/// One run of a script that is written out. The seed decides only the delays.
Verdict simulate(const Script& script, std::uint64_t seed);

}  // namespace farside::testing
