#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "membership/protocol/machine.hpp"
#include "membership/simulation/script.hpp"

namespace farside::testing {

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Sees all that simulated nodes tell their programs, and throws Violation unless these hold:
///  - No two views have one number, and no two nodes go on without each other.
///  - Messages arrive once and in order.
///  - In the end every survivor knows exactly who is left.
///  - The script's Expectation is met.
class Invariants {
 public:
  enum class State : std::uint8_t { kRunning, kLeft, kFailed, kKilled, kExpelled };

  explicit Invariants(const Script& script);

  [[nodiscard]] bool is_running(Rank rank) const { return nodes_[rank].state == State::kRunning; }

  /// Returns the number that the message must carry.
  std::uint64_t on_send(Rank from, const Ranks& to);
  void on_accusation(Rank by, Rank against) { accusations_.emplace_back(by, against); }
  void on_state(Rank rank, State state, Time now);
  void on_event(Rank rank, const membership::Event& event, Time now);
  void on_view(Rank rank, const membership::View& view);

  /// When nothing more will happen: for each node that goes on, and then for the job.
  void check_final(Rank rank, const membership::View& view) const;
  void check_final() const;

  [[nodiscard]] std::size_t views() const { return views_.size(); }

 private:
  struct Node {
    State state = State::kRunning;
    Time ended_at{};
    std::vector<bool> reported = {};                 ///< By rank.
    std::vector<membership::ViewNumber> views = {};  ///< That it installed while it went on.
  };

  struct SentMessage {
    Rank from;
    std::vector<bool> is_due;  ///< By rank.
  };

  struct KnownView {
    membership::ViewChange change;
    int holders = 0;  ///< Nodes that have installed it and go on.
  };

  void on_data(Rank rank, Rank from, const std::string& data);
  void on_departure(Rank rank, const membership::Departure& departure, Time now);
  [[nodiscard]] bool is_owed(Rank from, Rank to, std::size_t before) const;
  [[nodiscard]] bool must_go_on(Rank rank) const;

  const Script& script_;
  std::vector<Node> nodes_;
  std::vector<SentMessage> sent_;
  std::vector<std::pair<Rank, Rank>> accusations_;
  std::map<membership::ViewNumber, KnownView> views_;
};

}  // namespace farside::testing
