// Messages are whole and in order, even if their writer dies in the middle of one.

#include <deque>

#include "membership/faults/programs/fault_node/workload.hpp"
#include "support/messages.hpp"

namespace farside::faults {
namespace {

/// Each member writes one ring and reads the others, so the victim has both roles.
class Streams : public Workload {
 public:
  explicit Streams(const Team& team) : team_(team), received_(team.members.size()) {
    for (const Rank writer : team.members) {
      rings_.emplace_back(team.node, team.name + "ring" + std::to_string(writer),
                          RingOptions{writer, kCapacity, team.members});
    }
  }

  void step(Word number) override {
    rings_[team_.index()].send(message(number));
    for (std::size_t member = 0; member < rings_.size(); ++member) {
      if (member == team_.index()) continue;
      // On all members: a living writer sends no more once it has lost a reader.
      team_.node.await([&] { return take(member); }, team_.members);
    }
  }

  void examine(Rank lost) override {
    const std::size_t member = std::ranges::find(team_.members, lost) - team_.members.begin();
    try {
      while (take(member)) continue;
    } catch (const PeerError& error) {
      if (error.rank() == lost) return;
      throw;
    }
    expect(false, "a drained ring names its failed writer");
  }

 private:
  static constexpr std::size_t kCapacity = 2000;

  static std::vector<std::byte> message(Word number) {
    return testing::message_of(number, number * 397 % (kCapacity / 3));
  }

  bool take(std::size_t member) {
    const std::optional<std::vector<std::byte>> next = rings_[member].try_receive();
    if (next) expect(*next == message(++received_[member]), "the next message is whole");
    return next.has_value();
  }

  Team team_;
  std::vector<Word> received_;
  std::deque<RingBuffer> rings_;
};

const bool kRing = register_workload<Streams>("ring");

}  // namespace
}  // namespace farside::faults
