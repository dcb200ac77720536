// Whole snapshots, and a host that goes on compacting wherever a reader dies.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class RomeReaders : public Workload {
 public:
  explicit RomeReaders(const Team& team)
      : node_(team.node),
        members_(team.members),
        rome_(node_, team.name + "rome", {members_[0], 1, 3, members_.size() + 2, members_}) {}

  void step(Word /*number*/) override {
    node_.check_alive(members_);
    const Word next = count() + 1;
    if (is_host() && !rome_.try_append(next)) rome_.compact(std::array{next});
  }

  void examine(Rank /*lost*/) override {
    if (!is_host()) return;
    for (std::size_t round = 0; round < 2 * members_.size(); ++round) {
      expect(rome_.try_compact(std::array{count()}), "the dead pin one version each");
    }
  }

 private:
  [[nodiscard]] bool is_host() const { return node_.rank() == rome_.host(); }

  /// The base holds a number, and the log those that follow it.
  Word count() {
    rome_.read(seen_);
    Word last = seen_.base().empty() ? 0 : seen_.base()[0];
    for (const Word number : seen_.log()) expect(number == ++last, "a read is a snapshot");
    return last;
  }

  Node& node_;
  Ranks members_;
  Rome<Word> rome_;
  Rome<Word>::Snapshot seen_;
};

const bool kRome = register_workload<RomeReaders>("rome");

}  // namespace
}  // namespace farside::faults
