// Objects come and go, and each new one starts zeroed.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class Building : public Workload {
 public:
  explicit Building(Team team) : team_(std::move(team)) {}

  void step(Word number) override {
    const Region<Word> region(team_.node, team_.name + "passing", 2, {team_.members});
    expect(region.local(0).load() == 0, "a new region is zeroed");
    expect(team_.node.fetch_add(region.on(team_.ahead(1), 1), number) == 0, "and so is a peer's");
    region.local(0).store(number);
  }

 private:
  Team team_;
};

const bool kBuilding = register_workload<Building>("building");

}  // namespace
}  // namespace farside::faults
