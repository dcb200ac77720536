#include "membership/simulation/simulation.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <queue>
#include <tuple>
#include <vector>

#include "membership/protocol/machine.hpp"
#include "membership/simulation/invariants.hpp"
#include "membership/simulation/script.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using membership::Departure;
using membership::kNever;
using membership::Machine;
using membership::Packet;
using State = Invariants::State;

constexpr Time kHeartbeat = Script::kTimeout / 32;

Packet tampered(Packet packet, Defect defect) {
  if (defect == Defect::kGapIsHidden && packet.kind == Packet::kGap) packet.kind = Packet::kAck;
  if (defect == Defect::kVoterForgets && packet.message && packet.message->vote) {
    packet.message->vote->accepted_in = 0;
  }
  if (defect == Defect::kViewIsAltered && packet.gossip && !packet.gossip->changes.empty()) {
    std::vector<Departure>& removed = packet.gossip->changes.back().removed;
    if (removed.size() > 1) removed.pop_back();
  }
  return packet;
}

/// Does for the machines what the transport and the kernels do.
class Simulation {
 public:
  Simulation(Script script, Random random, Defect defect)
      : random_(random), script_(std::move(script)), defect_(defect), invariants_(script_) {
    nodes_.reserve(script_.size);
    for (Rank rank = 0; rank < script_.size; ++rank) {
      nodes_.push_back({std::make_unique<Machine>(rank, script_.size, Script::kTimeout)});
      for (const Rank to : nodes_[rank].machine->view().neighbours_of(rank)) {
        links_[link_of(rank, to)].is_up = true;
      }
    }
    for (int index = 0; const Action& action : script_.actions) {
      if (action.after_votes == 0) schedule(action.at, Step::kAct, index);
      ++index;
    }
  }

  SimulationResult run() {
    try {
      while (!queue_.empty()) take_step();
      check_final();
    } catch (const Violation& violation) {
      result_.violation = violation.what();
    }
    result_.views = invariants_.views();
    for (const Node& node : nodes_) {
      result_.most_links = std::max(result_.most_links, node.links.size());
    }
    return result_;
  }

 private:
  enum class Step : std::uint8_t { kAct, kEnd, kTick, kDeliver, kPollLink, kAbort };

  struct Entry {
    Time at;
    std::uint32_t order;
    Step step;
    int index;  ///< Of an action, a node or a link.

    bool operator>(const Entry& other) const {
      return std::tie(at, order) > std::tie(other.at, other.order);
    }
  };

  struct Node {
    std::unique_ptr<Machine> machine;
    std::vector<std::pair<Rank, int>> links = {};  ///< To whom, and its index.
    Time tick_at = kNever;
    Time paused_for{};
    Time paused_since = kNever;
    bool is_closed = false;
  };

  struct InFlight {
    Time arrival;
    std::optional<Packet> packet;  ///< Nothing for the link's orderly end.
  };

  struct Link {
    Rank from;
    Rank to;
    bool is_up = false;
    bool is_scheduled = false;
    std::size_t delivered = 0;
    std::vector<InFlight> in_flight = {};
  };

  void schedule(Time at, Step step, int index) { queue_.push({at, ++entries_, step, index}); }

  [[nodiscard]] bool runs(Rank rank) const {
    return !nodes_[rank].is_closed && nodes_[rank].paused_since == kNever;
  }

  [[nodiscard]] int find_link(Rank from, Rank to) const {
    for (const auto& [rank, index] : nodes_[from].links) {
      if (rank == to) return index;
    }
    return -1;
  }

  int link_of(Rank from, Rank to) {
    if (const int index = find_link(from, to); index >= 0) return index;
    links_.push_back({from, to});
    return nodes_[from].links.emplace_back(to, static_cast<int>(links_.size()) - 1).second;
  }

  /// What loses the packets from one to the other, if anything does.
  [[nodiscard]] const Action* cut_between(Rank from, Rank to) const {
    for (const Action* cut : cuts_) {
      const auto crosses = [&](Rank a, Rank b) {
        if (cut->kind == Action::Kind::kCutPair) return a == cut->rank && b == cut->other;
        return (a == cut->rank || cut->side[a]) && b != cut->rank && !cut->side[b];
      };
      if (crosses(from, to) || (!cut->is_one_way && crosses(to, from))) return cut;
    }
    return nullptr;
  }

  Machine& machine(Rank rank) {
    nodes_[rank].machine->advance(now_ - nodes_[rank].paused_for);
    return *nodes_[rank].machine;
  }

  void take_step() {
    const Entry entry = queue_.top();
    queue_.pop();
    now_ = entry.at;
    switch (entry.step) {
      case Step::kAct:
        return act(entry.index);
      case Step::kEnd:
        return end(script_.actions[entry.index]);
      case Step::kTick:
        if (nodes_[entry.index].tick_at != now_) return;
        nodes_[entry.index].tick_at = kNever;
        return tick(entry.index);
      case Step::kDeliver:
        return deliver(entry.index);
      case Step::kPollLink:
        return poll_link(entry.index);
      case Step::kAbort:
        if (cut_between(links_[entry.index].from, links_[entry.index].to)) reset(entry.index);
    }
  }

  /// Follows every input.
  void tick(Rank rank) {
    if (!runs(rank)) return;
    if (now_ > script_.idle_by) throw Violation("hang: the nodes do not come to rest");
    Node& node = nodes_[rank];
    Machine& its = machine(rank);
    Time next = its.tick();
    while (next <= now_ - node.paused_for) next = its.tick();
    membership::Output& output = its.output();
    for (const membership::Event& event : output.events) invariants_.on_event(rank, event, now_);
    invariants_.on_view(rank, its.view());
    for (const Rank to : output.dials) {
      const int index = link_of(rank, to);
      if (links_[index].is_up) its.on_connected(to);
      poll_link_within(script_.latency, index);
    }
    for (auto& [to, packet] : output.packets) transmit(rank, to, std::move(packet));
    output.events.clear();
    output.dials.clear();
    output.packets.clear();
    if (its.is_done()) return close(rank);
    if (next != kNever && next + node.paused_for < node.tick_at) {
      schedule(node.tick_at = next + node.paused_for, Step::kTick, rank);
    }
  }

  void transmit(Rank from, Rank to, Packet&& packet) {
    ++result_.packets;
    if (packet.message && packet.message->vote && packet.origin == from) count_vote(from);
    if (defect_ != Defect::kNone) packet = tampered(std::move(packet), defect_);
    const int index = link_of(from, to);
    if (!links_[index].is_up) return;
    links_[index].in_flight.push_back({now_ + random_.up_to(script_.latency), std::move(packet)});
    schedule_delivery(index);
  }

  void count_vote(Rank voter) {
    ++votes_;
    for (int index = 0; Action & action : script_.actions) {
      if (action.after_votes == votes_) {
        if (action.other == voter) action.other = action.rank;
        action.rank = voter;
        schedule(now_ + random_.up_to(2 * script_.latency) * random_.below(2), Step::kAct, index);
      }
      ++index;
    }
  }

  void schedule_delivery(int index) {
    Link& link = links_[index];
    if (link.delivered == link.in_flight.size() || std::exchange(link.is_scheduled, true)) return;
    schedule(std::max(now_, link.in_flight[link.delivered].arrival), Step::kDeliver, index);
  }

  void deliver(int index) {
    Link& link = links_[index];
    link.is_scheduled = false;
    if (!runs(link.to) || cut_between(link.from, link.to)) return;
    Machine& its = machine(link.to);
    for (; link.delivered < link.in_flight.size(); ++link.delivered) {
      InFlight& flight = link.in_flight[link.delivered];
      if (flight.arrival > now_) break;
      if (flight.packet) {
        its.receive(link.from, std::move(*flight.packet));
        continue;
      }
      link.is_up = false;
      its.on_ended(link.from);
    }
    if (link.delivered == link.in_flight.size()) drop_in_flight(link, 0);
    schedule_delivery(index);
    tick(link.to);
  }

  static void drop_in_flight(Link& link, std::size_t kept) {
    link.in_flight.resize(kept);
    if (kept == 0) link.delivered = 0;
  }

  void poll_link_within(Time delay, int index) {
    schedule(now_ + random_.up_to(delay), Step::kPollLink, index);
  }

  /// Tells a link's owner whether it is up, silent or refused, as a heartbeat or a dialer would.
  void poll_link(int index) {
    Link& link = links_[index];
    if (!runs(link.from) || !nodes_[link.from].machine->wants(link.to)) return;
    Machine& its = machine(link.from);
    const Action* cut = cut_between(link.from, link.to);
    if (cut == nullptr) cut = cut_between(link.to, link.from);
    const bool has_no_listener = cut == nullptr && nodes_[link.to].is_closed;
    const bool is_refused = has_no_listener || (cut != nullptr && cut->rejects);
    if (is_refused && link.is_up) {
      link.is_up = false;
      drop_in_flight(link, 0);
      its.on_disconnected(link.to);
    }
    const bool is_silent = cut != nullptr || (has_no_listener && !script_.is_one_machine);
    if (defect_ != Defect::kSilenceIsHidden) its.on_silence(link.to, is_silent ? 1ms : 0ms);
    const int back = find_link(link.to, link.from);
    if (is_refused && (back < 0 || !links_[back].is_up)) {
      its.on_refused(link.to, script_.is_one_machine || defect_ == Defect::kRefusalIsDeath);
      if (its.is_leaving())
        poll_link_within(kHeartbeat, index);  // to others it would say nothing new
    } else if (cut != nullptr && link.is_up) {
      schedule(now_ + Script::kTimeout / 4, Step::kAbort, index);
    } else if (cut == nullptr && !link.is_up && runs(link.to)) {
      link.is_up = true;
      its.on_connected(link.to);
    }
    tick(link.from);
  }

  void reset(int index) {
    Link& link = links_[index];
    if (!link.is_up || !runs(link.from)) return;
    link.is_up = false;
    drop_in_flight(link, 0);
    machine(link.from).on_disconnected(link.to);
    poll_link_within(script_.latency, index);
    tick(link.from);
  }

  template <class Concerns>
  void poll_links(Time delay, Concerns concerns) {
    for (int index = 0; index < std::ssize(links_); ++index) {
      if (!concerns(links_[index])) continue;
      poll_link_within(delay, index);
      schedule_delivery(index);
    }
  }

  void poll_links_of(Rank rank) {
    poll_links(script_.latency,
               [&](const Link& link) { return link.from == rank || link.to == rank; });
  }

  void close(Rank rank) {
    nodes_[rank].is_closed = true;
    for (const auto& [to, index] : nodes_[rank].links) {
      Link& link = links_[index];
      if (!link.is_up || nodes_[to].is_closed) continue;
      if (defect_ == Defect::kCloseOvertakes) drop_in_flight(link, 0);
      link.in_flight.push_back({now_ + random_.up_to(script_.latency), std::nullopt});
      schedule_delivery(index);
    }
    for (Rank from = 0; from < script_.size; ++from) {
      const int index = runs(from) ? find_link(from, rank) : -1;
      if (index >= 0) poll_link_within(script_.latency, index);
    }
  }

  /// Unless the script expects more, the node may die with packets unwritten.
  void kill(Rank rank) {
    for (const auto& [to, index] : nodes_[rank].links) {
      Link& link = links_[index];
      if (script_.expectation != Script::Expectation::kNothing) break;
      const int unread = static_cast<int>(link.in_flight.size() - link.delivered);
      drop_in_flight(link, link.delivered + random_.below(unread + 1));
    }
    invariants_.on_state(rank, State::kKilled, now_);
    close(rank);
  }

  void act(int index) {
    const Action& action = script_.actions[index];
    const Rank rank = action.rank;
    if (action.kind == Action::Kind::kCutPair || action.kind == Action::Kind::kPartition) {
      cuts_.push_back(&action);
      poll_links(kHeartbeat, [&](const Link& link) { return crosses_a_cut(link); });
      if (action.duration != kNever) schedule(now_ + action.duration, Step::kEnd, index);
    } else if (action.kind == Action::Kind::kKill) {
      if (!nodes_[rank].is_closed) kill(rank);
    } else if (action.kind == Action::Kind::kReset) {
      const auto links = nodes_[rank].links;  // a reset may add to them
      for (const auto& [peer, link] : links) reset(link);
    } else if (runs(rank) && action.kind == Action::Kind::kPause) {
      nodes_[rank].paused_since = now_;
      schedule(now_ + action.duration, Step::kEnd, index);
    } else if (runs(rank) && invariants_.is_running(rank)) {
      call(action);
      tick(rank);
    }
  }

  [[nodiscard]] bool crosses_a_cut(const Link& link) const {
    return cut_between(link.from, link.to) != nullptr || cut_between(link.to, link.from) != nullptr;
  }

  /// What a node's program does.
  void call(const Action& action) {
    Machine& its = machine(action.rank);
    if (action.kind == Action::Kind::kLeave || action.kind == Action::Kind::kFail) {
      const bool fails = action.kind == Action::Kind::kFail;
      invariants_.on_state(action.rank, fails ? State::kFailed : State::kLeft, now_);
      its.leave(fails ? Departure::kFailed : Departure::kLeft, {});
      for (const auto& [to, index] : nodes_[action.rank].links) poll_link_within(kHeartbeat, index);
    } else if (action.kind == Action::Kind::kEvict || action.kind == Action::Kind::kSuspect) {
      invariants_.on_accusation(action.rank, action.other);
      action.kind == Action::Kind::kEvict ? its.evict(action.other, {})
                                          : its.suspect(action.other, {});
    } else {
      const Ranks to = action.kind == Action::Kind::kSend ? Ranks{action.other}
                                                          : its.view().living_but(action.rank);
      const auto next_data = [&] { return std::to_string(invariants_.on_send(action.rank, to)); };
      if (random_.one_in(4)) its.send_soon(to, next_data());
      if (script_.expectation == Script::Expectation::kNothing && random_.one_in(4)) {
        return its.send_soon(to, next_data());
      }
      its.send(to, {.body = next_data()});
    }
  }

  void end(const Action& action) {
    if (action.kind != Action::Kind::kPause) {
      poll_links(kHeartbeat, [&](const Link& link) { return crosses_a_cut(link); });
      std::erase(cuts_, &action);
      return;
    }
    Node& node = nodes_[action.rank];
    node.paused_for += now_ - std::exchange(node.paused_since, kNever);
    node.tick_at = kNever;
    poll_links_of(action.rank);
    tick(action.rank);
  }

  void check_final() const {
    for (Rank rank = 0; rank < script_.size; ++rank) {
      if (invariants_.is_running(rank)) {
        invariants_.check_final(rank, nodes_[rank].machine->view());
      } else if (!nodes_[rank].is_closed) {
        throw Violation("hang: rank " + std::to_string(rank) + " never gets to leave");
      }
    }
    invariants_.check_final();
  }

  Random random_;
  Script script_;
  Defect defect_;
  Invariants invariants_;
  SimulationResult result_;
  Time now_{};
  std::vector<Node> nodes_;
  std::deque<Link> links_;
  std::vector<const Action*> cuts_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  std::uint32_t entries_ = 0;
  int votes_ = 0;
};

}  // namespace

SimulationResult simulate(std::uint64_t seed, Rank size, Defect defect) {
  Random random(seed);
  Script script = draw_script(random, size);
  return Simulation(std::move(script), random, defect).run();
}

SimulationResult simulate(const Script& script, std::uint64_t seed) {
  return Simulation(script, Random(seed), Defect::kNone).run();
}

}  // namespace farside::testing
