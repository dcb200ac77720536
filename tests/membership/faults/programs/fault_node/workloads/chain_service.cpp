// Each call gets its own answer, and the servers that live serve on, wherever a member dies.

#include <deque>
#include <farside/chain.hpp>

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

/// Counts to `laps`, which takes several slices, and replies with `tag` plus the count.
chain::Program counting_chain() {
  chain::Builder source;
  const chain::Value tag = source.argument("tag");
  const chain::Value laps = source.argument("laps");
  const chain::Slot count = source.variable("count");
  source.loop_while(count != laps, [&] { source.add(count, 1); });
  source.reply({tag + count});
  return chain::compile(source);
}

/// Each member serves the chain, and calls every one in turn.
class ChainCalls : public Workload {
 public:
  explicit ChainCalls(const Team& team) : node_(team.node), members_(team.members) {
    const chain::Program program = counting_chain();
    for (const Rank server : members_) {
      services_.emplace_back(node_, team.name + "chain" + std::to_string(server), program,
                             chain::Grants(),
                             chain::ServiceOptions{.server = server, .participants = members_});
    }
  }

  void step(Word number) override {
    node_.check_alive(members_);
    call(number % members_.size());
  }

  void examine(Rank lost) override {
    for (std::size_t server = 0; server < members_.size(); ++server) {
      try {
        call(server);
        expect(members_[server] != lost, "a dead server does not answer");
      } catch (const PeerError& error) {
        expect(error.rank() == members_[server], "a dead caller holds up no other");
      }
    }
  }

 private:
  void call(std::size_t server) {
    const Word tag = ++calls_ * limits::kMaxNodes + node_.rank();
    const Word laps = calls_ % 100;
    expect(chain::word_of(services_[server].call({tag, laps})) == tag + laps, "its own answer");
  }

  Node& node_;
  Ranks members_;
  std::deque<chain::Service> services_;
  Word calls_ = 0;
};

const bool kChainService = register_workload<ChainCalls>("chain_service");

}  // namespace
}  // namespace farside::faults
