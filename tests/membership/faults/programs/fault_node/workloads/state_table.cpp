// A row of a state table is whole, even if its writer died while sending the next.

#include <array>

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class Rows : public Workload {
 public:
  explicit Rows(const Team& team) : table_(team.node, team.name + "rows", {team.members}) {}

  void step(Word number) override {
    Row row;
    row.fill(number);
    table_.store(row);
    table_.broadcast();
    for (const Rank rank : table_.participants()) {
      // On all participants: a living rank sends no more rows once it has lost another.
      table_.await([&] { return table_.load(rank)[0] >= number; });
      expect_whole(table_.load(rank));
    }
  }

  void examine(Rank lost) override { expect_whole(table_.load(lost)); }

 private:
  using Row = std::array<Word, 32>;

  static void expect_whole(const Row& row) {
    expect(std::ranges::count(row, row[0]) == std::ssize(row), "a row is whole");
  }

  StateTable<Row> table_;
};

const bool kStateTable = register_workload<Rows>("state_table");

}  // namespace
}  // namespace farside::faults
