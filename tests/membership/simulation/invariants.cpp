#include "membership/simulation/invariants.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using membership::Departure;
using membership::Event;
using membership::ViewChange;
using Expectation = Script::Expectation;

void require(bool holds, const char* otherwise, std::int64_t first = 0, std::int64_t second = 0) {
  if (!holds) throw Violation(fmt::format(fmt::runtime(otherwise), first, second));
}

}  // namespace

Invariants::Invariants(const Script& script)
    : script_(script), nodes_(script.size, {.reported = std::vector<bool>(script.size)}) {}

std::uint64_t Invariants::on_send(Rank from, const Ranks& to) {
  SentMessage& sent = sent_.emplace_back(SentMessage{from, std::vector<bool>(nodes_.size())});
  for (const Rank rank : to) sent.is_due[rank] = true;
  return sent_.size() - 1;
}

void Invariants::on_state(Rank rank, State state, Time now) {
  Node& node = nodes_[rank];
  if (node.state == State::kRunning) {
    for (const membership::ViewNumber number : node.views) --views_.at(number).holders;
  }
  node.state = state;
  node.ended_at = now;
}

void Invariants::on_event(Rank rank, const Event& event, Time now) {
  if (!is_running(rank)) return;
  if (event.kind == Event::Kind::kDeparture) return on_departure(rank, event.departure, now);
  if (event.kind == Event::Kind::kExpulsion) {
    require(!must_go_on(rank), "needless loss: of rank {}", rank);
    return on_state(rank, State::kExpelled, now);
  }
  for (const std::string& data : event.message->earlier) on_data(rank, event.from, data);
  on_data(rank, event.from, event.message->body);
}

void Invariants::on_data(Rank rank, Rank from, const std::string& data) {
  const std::size_t number = std::stoul(data);
  require(!nodes_[rank].reported[from], "disorder: rank {} heard from {} after it had gone", rank,
          from);
  require(sent_.at(number).is_due[rank] && !is_owed(from, rank, number),
          "disorder: rank {} got a message of {} twice or early", rank, from);
  sent_[number].is_due[rank] = false;
}

void Invariants::on_departure(Rank rank, const Departure& departure, Time now) {
  const Rank gone = departure.rank;
  const Node& other = nodes_[gone];
  require(!nodes_[rank].reported[gone], "disorder: rank {} heard twice that {} went", rank, gone);
  nodes_[rank].reported[gone] = true;
  require(!is_running(gone) || !other.reported[rank],
          "two sides: ranks {} and {} go on without each other", rank, gone);

  const bool is_death = script_.expectation == Expectation::kDeathIsPrompt;
  const auto has = [&](Action::Kind kind) {
    return std::ranges::count(script_.actions, kind, &Action::kind) > 0;
  };
  if (is_death || (script_.expectation == Expectation::kNoLoss && other.state == State::kLeft)) {
    require(!is_owed(gone, rank, sent_.size()),
            "disorder: rank {} heard that {} went before its last message", rank, gone);
    require(is_death || departure.kind == Departure::kLeft || has(Action::Kind::kKill),
            "needless loss: rank {} took the goodbye of {} for a failure", rank, gone);
  }
  require(!is_death || now <= other.ended_at + 10 * script_.latency,
          "delay: rank {} heard late of the death of {}", rank, gone);
}

void Invariants::on_view(Rank rank, const membership::View& view) {
  std::vector<membership::ViewNumber>& installed = nodes_[rank].views;
  while (installed.size() < view.history().size()) {
    const ViewChange& change = view.history()[installed.size()];
    const auto number = static_cast<std::int64_t>(change.to);
    auto known = views_.find(change.to);
    if (known == views_.end()) known = views_.emplace(change.to, KnownView{change}).first;
    const ViewChange& first = known->second.change;
    require(first.from == change.from && change.from < change.to &&
                std::ranges::equal(first.removed, change.removed, {}, &Departure::rank,
                                   &Departure::rank),
            "two views: of number {}", number);
    installed.push_back(change.to);
    if (!is_running(rank)) continue;
    ++known->second.holders;
    // A view that only the dead knew of may have a second successor to its predecessor.
    for (const auto& [its_number, rival] : views_) {
      require(its_number == change.to || rival.change.from != change.from || rival.holders == 0,
              "two sides: views {} and {} follow the same one", number,
              static_cast<std::int64_t>(its_number));
    }
  }
}

void Invariants::check_final(Rank rank, const membership::View& view) const {
  for (Rank other = 0; other < script_.size; ++other) {
    const bool is_member = view.status(other) != membership::View::Status::kRemoved;
    require(is_member || !is_running(other), "two sides: rank {} has left out {}", rank, other);
    require(is_running(other) || (!is_member && nodes_[rank].reported[other]),
            "hang: rank {} still waits for {}", rank, other);
    require(!is_running(other) || !is_owed(other, rank, sent_.size()),
            "hang: rank {} never got a message of {}", rank, other);
  }
}

void Invariants::check_final() const {
  for (const auto& [by, against] : accusations_) {
    require(!is_running(by) || !is_running(against), "hang: rank {} still waits to be rid of {}",
            by, against);
  }
  for (Rank rank = 0; script_.expectation == Expectation::kMajorityStays && rank < script_.size;
       ++rank) {
    require(is_running(rank) == must_go_on(rank), "hang: rank {} goes on in a minority", rank);
  }
}

bool Invariants::is_owed(Rank from, Rank to, std::size_t before) const {
  return std::any_of(sent_.begin(), sent_.begin() + static_cast<std::ptrdiff_t>(before),
                     [&](const SentMessage& one) { return one.from == from && one.is_due[to]; });
}

bool Invariants::must_go_on(Rank rank) const {
  const Action& cut = script_.actions.back();
  if (script_.expectation == Expectation::kHigherGoes) return rank != std::max(cut.rank, cut.other);
  if (script_.expectation != Expectation::kMajorityStays)
    return script_.expectation != Expectation::kNothing;
  const auto side_of = [&](Rank one) { return one == cut.rank || cut.side[one]; };
  int lead = side_of(0) == side_of(rank) ? 1 : -1;
  for (Rank other = 0; other < script_.size; ++other) {
    lead += side_of(other) == side_of(rank) ? 2 : -2;
  }
  return lead > 0;
}

}  // namespace farside::testing
