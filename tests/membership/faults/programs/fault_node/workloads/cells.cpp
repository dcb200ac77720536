// Shared words and records never go back or tear, and a collective gives the right answer or none.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class Counts : public Workload {
 public:
  explicit Counts(const Team& team)
      : team_(team),
        total_(team.node, team.name + "total", {team.members.front(), team.members}),
        steps_(team.node, team.name + "steps", 1, {team.members}) {}

  void step(Word number) override {
    const Word before = total_.fetch_add(1);
    expect(before + 1 >= number && total_.load() > before, "no add is lost");
    expect(steps_.exchange({team_.ahead(1)}, number) == number - 1, "a location keeps its value");
  }

 private:
  Team team_;
  Atomic total_;
  ScRegion<Word> steps_;
};

class Updates : public Workload {
 public:
  explicit Updates(const Team& team)
      : home_(team.members.front()),
        record_(team.node, team.name + "record", {home_, team.members}) {}

  void step(Word /*number*/) override {
    const Word mine = whole(record_.update([](Block& block) { block.fill(block[0] + 1); }));
    expect(whole(record_.read()) >= mine, "a read does not go back");
  }

  void examine(Rank lost) override {
    if (lost == home_) return;
    if (const auto seen = record_.try_read()) whole(*seen);
  }

 private:
  using Block = std::array<Word, 64>;

  static Word whole(const Versioned<Block>::Snapshot& seen) {
    expect(std::ranges::count(seen.value, seen.version) == std::ssize(seen.value),
           "the record is whole");
    return seen.version;
  }

  Rank home_;
  Versioned<Block> record_;
};

class Collectives : public Workload {
 public:
  explicit Collectives(const Team& team)
      : team_(team), group_(team.node, team.name + "group", {.participants = team.members}) {}

  void step(Word number) override {
    const Rank root = team_.members[number % team_.members.size()];
    expect(group_.broadcast(number + team_.node.rank(), root) == number + root, "the root's value");
    expect(group_.all_reduce(number, Sum()) == number * team_.members.size(), "everybody's share");
  }

 private:
  Team team_;
  Group group_;
};

const bool kAtomics = register_workload<Counts>("atomics");
const bool kVersioned = register_workload<Updates>("versioned");
const bool kGroup = register_workload<Collectives>("group");

}  // namespace
}  // namespace farside::faults
