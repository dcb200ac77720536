// Blocks go round a circle. One that is announced is whole, even if its sender has died since.

#include <numeric>

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class Blocks : public Workload {
 public:
  explicit Blocks(const Team& team)
      : node_(team.node),
        next_(team.ahead(1)),
        previous_(team.ahead(team.members.size() - 1)),
        outbox_(node_, kWords),
        inbox_(node_, team.name + "inbox", kWords, {team.members}),
        announced_(node_, team.name + "announced", 1, {team.members}),
        taken_(node_, team.name + "taken", 1, {team.members}) {}

  void step(Word number) override {
    const std::span<Word> block = outbox_.local_span().view();
    std::iota(block.begin(), block.end(), number * kWords);
    const Work sending = node_.put(inbox_.span_on(next_), outbox_.local_span());
    node_.put(announced_.on(next_), number);

    node_.await([&] { return announced_.local().load() == number; });
    take(number);
    node_.put(taken_.on(previous_), number);
    node_.await([&] { return taken_.local().load() == number; });
    node_.wait(sending);
  }

  void examine(Rank /*lost*/) override {
    if (const Word number = announced_.local().load(); number > last_taken_) take(number);
  }

 private:
  static constexpr std::size_t kWords = 32 << 10;

  void take(Word number) {
    Word due = number * kWords;
    const auto is_due = [&](Word word) { return word == due++; };
    expect(std::ranges::all_of(inbox_.local_span().view(), is_due), "an announced block is whole");
    last_taken_ = number;
  }

  Node& node_;
  Rank next_;
  Rank previous_;
  Buffer<Word> outbox_;
  Region<Word> inbox_;
  Region<Word> announced_;
  Region<Word> taken_;
  Word last_taken_ = 0;
};

const bool kBulk = register_workload<Blocks>("bulk");

}  // namespace
}  // namespace farside::faults
