
#include <algorithm>
#include <memory_resource>
#include <string_view>
#include <unordered_set>

#include "model/machines/steps.hpp"

namespace farside::model::machines {
namespace {

/// The states seen so far. It keeps whole states, since a collision of hashes would lose outcomes.
class Visited {
 public:
  /// Returns false if the state has been seen before.
  bool insert(const State& state) {
    state.encode(bytes_);
    if (states_.contains(bytes_)) return false;
    auto* copy = static_cast<char*>(arena_.allocate(bytes_.size(), 1));
    states_.emplace(copy, bytes_.copy(copy, bytes_.size()));
    return true;
  }

 private:
  std::string bytes_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_set<std::string_view> states_{&arena_};
};

/// A depth-first search through all states of a machine.
class Explorer {
 public:
  Explorer(const Script& script, NicSteps nic_steps) : script_(script), nic_steps_(nic_steps) {
    for (const Script::Thread& thread : script.threads) peers_.push_back(peers_of(script, thread));
  }

  std::set<FinalState> run(base::Budget& budget) {
    std::set<FinalState> finals;
    State state(script_);
    for (ThreadId thread = 0; thread < peers_.size(); ++thread) take_private_steps(state, thread);
    for (pending_.push(state); pending_.size() > 0; budget.spend()) {
      pending_.pop(state);
      if (!visited_.insert(state)) continue;
      if (has_ended(state)) finals.insert(final_state(state));
      for (ThreadId thread = 0; thread < peers_.size(); ++thread) {
        std::size_t next = pending_.size();
        offer_steps({script_, state, thread, &pending_});
        for (; next < pending_.size(); ++next) take_private_steps(pending_[next], thread);
      }
    }
    return finals;
  }

 private:
  bool offer_steps(Steps steps) const {
    return offer_cpu_steps(steps) || (!steps.state().queues.of_thread(steps.thread()).empty() &&
                                      std::ranges::any_of(peers_[steps.thread()], [&](Rank peer) {
                                        return nic_steps_(steps, peer);
                                      }));
  }

  /// Takes a thread's private steps. Only its own steps can give it more.
  void take_private_steps(State& state, ThreadId thread) const {
    while (offer_steps({script_, state, thread, nullptr})) base::Budget::charge(state.words());
  }

  [[nodiscard]] bool has_ended(const State& state) const {
    for (std::size_t thread = 0; thread < state.cpus.size(); ++thread) {
      if (state.cpus[thread].statement < script_.threads[thread].statements.size()) return false;
    }
    return std::ranges::all_of(state.queues.all(),
                               [](const Entry& left) { return left.kind == Entry::Kind::kNotice; });
  }

  [[nodiscard]] FinalState final_state(const State& state) const {
    FinalState end{state.memory, {}};
    for (std::size_t thread = 0; thread < state.cpus.size(); ++thread) {
      const Word* first = state.registers.data() + state.cpus[thread].first_register;
      end.registers.emplace_back(first, first + script_.threads[thread].registers.size());
    }
    return end;
  }

  const Script& script_;
  NicSteps nic_steps_;
  std::vector<std::vector<Rank>> peers_;  ///< By thread.
  StateStack pending_;
  Visited visited_;
};

}  // namespace

std::set<FinalState> explore(const Script& script, NicSteps nic_steps, base::Budget& budget) {
  const base::Budget::Scope scope(budget);
  return Explorer(script, nic_steps).run(budget);
}

}  // namespace farside::model::machines
