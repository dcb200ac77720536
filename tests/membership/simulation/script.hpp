#pragma once

#include <cstdint>
#include <vector>

#include "membership/protocol/packet.hpp"

namespace farside::testing {

using membership::Time;

/// SplitMix64 (Steele, Lea and Flood): cheap to seed, and the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  int below(std::int64_t bound) {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return static_cast<int>(((bits ^ bits >> 31) >> 32) * static_cast<std::uint64_t>(bound) >> 32);
  }
  bool one_in(int cases) { return below(cases) == 0; }
  Time up_to(Time most) { return Time(below(most.count() + 1)); }

 private:
  std::uint64_t state_;
};

/// Something that happens to a simulated job.
struct Action {
  enum class Kind : std::uint8_t {
    kSend,
    kBroadcast,
    kLeave,
    kPause,
    kReset,  ///< The links of `rank` lose what is on them.
    kCutPair,
    kPartition,
    kKill,
    kFail,
    kEvict,
    kSuspect,
  };

  Kind kind;
  Rank rank = 0;
  Rank other = 0;
  Time at{};
  /// If not 0, it happens instead as that many votes have been sent, to the sender of the last.
  int after_votes = 0;
  Time duration = membership::kNever;
  std::vector<bool> side = {};  ///< Of a partition, by rank. `rank` is always on it.
  bool is_one_way = false;      ///< Only packets from `rank` or its side are lost.
  bool rejects = false;         ///< A firewall resets connections and refuses new ones.
};

/// The faults and calls of one simulated job.
struct Script {
  /// What must hold besides safety and an end to every wait.
  enum class Expectation : std::uint8_t {
    kNothing,
    kNoLoss,         ///< Nobody is expelled, and a goodbye comes behind every message.
    kDeathIsPrompt,  ///< All hear of the one death within ten hops, behind its messages.
    kMajorityStays,  ///< Of the one partition, exactly the side with a quorum goes on.
    kHigherGoes,     ///< Of the one cut pair, only the higher rank may be lost.
  };

  static constexpr Time kTimeout = std::chrono::seconds(30);

  Rank size = 2;
  Expectation expectation = Expectation::kNothing;
  bool is_one_machine = false;
  Time latency{};                ///< The most that a hop takes.
  Time idle_by = 30 * kTimeout;  ///< Every node has left or has nothing to do.
  std::vector<Action> actions = {};
};

/// With `size` nodes, or 2 to 16 if that is 0.
Script draw_script(Random& random, Rank size);

}  // namespace farside::testing
