#include "membership/simulation/script.hpp"

#include <algorithm>
#include <array>

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using Kind = Action::Kind;

/// Draws one kind of scenario, and the actions for it.
class ScriptGenerator {
 public:
  ScriptGenerator(Random& random, Script& script) : random_(random), script_(script) {}

  void write() {
    script_.latency = std::array{1ms, 5ms, 20ms}.at(random_.below(3));
    for (int left = random_.below(3); left > 0; --left) {
      add(random_.one_in(3) ? Kind::kBroadcast : Kind::kSend, early());
    }
    switch (random_.below(script_.size > 16 ? 6 : 12)) {
      case 0:
        return harmless_faults();
      case 1:
        script_.expectation = Script::Expectation::kDeathIsPrompt;
        script_.is_one_machine = random_.one_in(2);
        return broadcast_before(add(Kind::kKill, early()));
      case 2:
        script_.expectation = Script::Expectation::kMajorityStays;
        return void(add(Kind::kPartition, early()));
      case 3:
        script_.expectation = Script::Expectation::kHigherGoes;
        return void(add(Kind::kCutPair, early()));
      case 4:
        return script_.size > 1024 ? any_faults() : all_finish();
      default:
        return any_faults();
    }
  }

 private:
  Time early() { return random_.up_to(4 * script_.latency); }

  Action& add(Kind kind, Time at) {
    Action action = {.kind = kind, .rank = random_.below(script_.size), .at = at};
    action.other = (action.rank + 1 + random_.below(script_.size - 1)) % script_.size;
    action.is_one_way = random_.one_in(4);
    action.rejects = random_.one_in(4);
    if (kind == Kind::kPause) action.duration = random_.up_to(random_.one_in(2) ? 1s : 90s);
    if (kind == Kind::kPartition) {
      // Each node keeps a cause for each that goes, and one process must hold them all.
      const int parts = script_.size > 1024 ? 32 : 4;
      const int share = random_.below(3);  // so one in three has a single node
      for (Rank rank = 0; rank < script_.size; ++rank) {
        action.side.push_back(rank != action.other && random_.below(parts) < share);
      }
    }
    return script_.actions.emplace_back(std::move(action));
  }

  void broadcast_before(const Action& end) {
    const Action words = {.kind = Kind::kBroadcast, .rank = end.rank, .at = end.at};
    script_.actions.insert(script_.actions.end() - 1, words);
  }

  /// Pauses, goodbyes, and either deaths on one machine or ten seconds of loss.
  void harmless_faults() {
    script_.expectation = Script::Expectation::kNoLoss;
    script_.is_one_machine = random_.one_in(2);
    for (int left = 1 + random_.below(5); left > 0; --left) {
      const Time at = random_.one_in(2) ? early() : random_.up_to(1s);
      if (random_.one_in(3)) {
        add(Kind::kPause, at);
      } else if (random_.one_in(2)) {
        broadcast_before(add(Kind::kLeave, at));
      } else if (script_.is_one_machine) {
        add(Kind::kKill, at);
      } else {
        const Kind kind =
            std::array{Kind::kReset, Kind::kCutPair, Kind::kPartition}.at(random_.below(3));
        add(kind, at).duration = random_.up_to(10s);
      }
    }
  }

  /// All leave at about the same time, so the forwarders go with messages on their way.
  void all_finish() {
    script_.expectation = Script::Expectation::kNoLoss;
    script_.is_one_machine = random_.one_in(2);
    script_.idle_by = Script::kTimeout / 3;
    for (Rank rank = 0; rank < script_.size; ++rank) {
      Action& leave = add(Kind::kLeave, random_.up_to(8 * script_.latency));
      leave.rank = rank;
    }
  }

  /// Most of it falls in the middle of a vote.
  void any_faults() {
    script_.is_one_machine = random_.one_in(8);
    if (script_.size <= 16 && random_.one_in(4)) script_.latency = 400ms;
    constexpr std::array kKinds = {Kind::kEvict,    Kind::kEvict, Kind::kSuspect, Kind::kKill,
                                   Kind::kKill,     Kind::kFail,  Kind::kLeave,   Kind::kPause,
                                   Kind::kSend,     Kind::kReset, Kind::kCutPair, Kind::kCutPair,
                                   Kind::kPartition};
    const std::size_t kinds = kKinds.size() - (script_.is_one_machine ? 4 : 0);
    for (int left = 2 + random_.below(5); left > 0; --left) {
      const Time at = random_.one_in(4) ? random_.up_to(2 * Script::kTimeout) : early();
      Action& action = add(kKinds.at(random_.below(static_cast<int>(kinds))), at);
      if (random_.one_in(2)) action.after_votes = 1 + random_.below(3 * script_.size);
      if (action.kind != Kind::kPause && random_.one_in(2)) {
        action.duration = random_.up_to(random_.one_in(2) ? 2s : 2 * Script::kTimeout);
      }
      if (action.kind == Kind::kEvict && random_.one_in(2)) {
        Action reverse = action;
        std::swap(reverse.rank, reverse.other);
        reverse.at = early();
        reverse.after_votes = 0;
        script_.actions.push_back(reverse);
      }
    }
  }

  Random& random_;
  Script& script_;
};

}  // namespace

Script draw_script(Random& random, Rank size) {
  // The races of agreement need few nodes, and small jobs are quick to run.
  if (size == 0) size = random.one_in(8) ? 6 + random.below(11) : 2 + random.below(4);
  Script script = {.size = size};
  ScriptGenerator(random, script).write();
  return script;
}

}  // namespace farside::testing
