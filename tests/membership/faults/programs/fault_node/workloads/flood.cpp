// Every node keeps writing to all others, unasked. Nothing lands once the writer is evicted.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class Flood : public Workload {
 public:
  explicit Flood(const Team& team)
      : team_(team), marks_(team.node, team.name + "marks", team.node.size(), {team.members}) {}

  void step(Word /*number*/) override {
    for (int burst = 0; burst < 50; ++burst) {
      for (const Rank rank : team_.members) {
        team_.node.put(marks_.on(rank, team_.node.rank()), ++sent_);
      }
    }
  }

  void examine(Rank lost) override {
    const Word mark = marks_.local(lost).load();
    const Word at_eviction = last_marks_.try_emplace(lost, mark).first->second;
    expect(mark == at_eviction, "nothing from an evicted rank takes effect");
  }

 private:
  Team team_;
  Region<Word> marks_;
  Word sent_ = 0;
  std::map<Rank, Word> last_marks_;
};

const bool kFlood = register_workload<Flood>("flood");

}  // namespace
}  // namespace farside::faults
