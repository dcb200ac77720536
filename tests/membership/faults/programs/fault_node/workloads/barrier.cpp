// Nobody passes a barrier before all have arrived, with what they posted.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class BarrierRounds : public Workload {
 public:
  explicit BarrierRounds(const Team& team)
      : team_(team),
        barrier_(team.node, team.name + "barrier", {team.members}),
        arrivals_(team.node, team.name + "arrivals", team.members.size(), {team.members}) {}

  void step(Word number) override {
    for (const Rank rank : team_.members) team_.node.put(arrivals_.on(rank, team_.index()), number);
    barrier_.arrive_and_wait();
    for (std::size_t member = 0; member < arrivals_.size(); ++member) {
      expect(arrivals_.local(member).load() >= number, "every member has arrived");
    }
  }

 private:
  Team team_;
  Barrier barrier_;
  Region<Word> arrivals_;
};

const bool kBarrier = register_workload<BarrierRounds>("barrier");

}  // namespace
}  // namespace farside::faults
