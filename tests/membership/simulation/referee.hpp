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

/// Sees all that simulated nodes tell their programs, and throws Violation if any of it is wrong.
class Referee {
 public:
  enum class Fate : std::uint8_t { kGoesOn, kLeft, kFailed, kKilled, kExpelled };

  explicit Referee(const Script& script);

  [[nodiscard]] bool goes_on(Rank rank) const { return nodes_[rank].fate == Fate::kGoesOn; }

  /// Returns the number that the message must carry.
  std::uint64_t on_send(Rank from, const Ranks& to);
  void on_complaint(Rank by, Rank against) { complaints_.emplace_back(by, against); }
  void on_fate(Rank rank, Fate fate, Time now);
  void on_event(Rank rank, const membership::Event& event, Time now);
  void on_view(Rank rank, const membership::View& view);

  /// When nothing more will happen: for each node that goes on, and then for the job.
  void check_final(Rank rank, const membership::View& view) const;
  void check_final() const;

  [[nodiscard]] std::size_t views() const { return views_.size(); }

 private:
  struct Node {
    Fate fate = Fate::kGoesOn;
    Time ended_at{};
    std::vector<bool> reported = {};                 ///< By rank.
    std::vector<membership::ViewNumber> views = {};  ///< That it installed while it went on.
  };

  struct Sending {
    Rank from;
    std::vector<bool> is_due;  ///< By rank.
  };

  struct KnownView {
    membership::Change change;
    int holders = 0;  ///< Nodes that have installed it and go on.
  };

  void on_data(Rank rank, Rank from, const std::string& data);
  void on_departure(Rank rank, const membership::Departure& departure, Time now);
  [[nodiscard]] bool is_owed(Rank from, Rank to, std::size_t before) const;
  [[nodiscard]] bool must_go_on(Rank rank) const;

  const Script& script_;
  std::vector<Node> nodes_;
  std::vector<Sending> sendings_;
  std::vector<std::pair<Rank, Rank>> complaints_;
  std::map<membership::ViewNumber, KnownView> views_;
};

}  // namespace farside::testing
