// Scans are snapshots, and the partitions of the living work on, wherever a reader or writer dies.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

/// Each member hosts a partition, and writes a rising count to two keys of every one in turn.
class OrderedPairs : public Workload {
 public:
  explicit OrderedPairs(const Team& team)
      : node_(team.node), members_(team.members), store_(node_, team.name + "store", options()) {}

  void step(Word number) override {
    node_.check_alive(members_);
    write_and_audit(members_[number % members_.size()]);
  }

  void examine(Rank lost) override {
    for (const Rank host : members_) {
      if (host == lost) continue;
      try {
        // Enough to compact, past any version that the dead hold.
        for (int round = 0; round < 8; ++round) write_and_audit(host);
      } catch (const PeerError& error) {
        expect(error.rank() != lost, "the dead hold up no partition of another host");
      }
    }
  }

 private:
  static std::string letter_of(Rank rank) { return {static_cast<char>('A' + rank)}; }

  [[nodiscard]] RangeOptions options() const {
    RangeOptions options{.participants = members_,
                         .bytes_per_partition = 1 << 12,
                         .log_bytes = 256,
                         .stalled_readers = members_.size()};
    for (const Rank rank : members_) {
      if (rank != members_.front()) options.splits.push_back(letter_of(rank));
    }
    return options;
  }

  void write_and_audit(Rank host) {
    const std::string own = letter_of(host) + letter_of(node_.rank());
    const std::string count = std::to_string(++writes_);
    store_.put(own + "1", count);
    store_.put(own + "2", count);
    expect(store_.get(own + "2") == count, "a write has taken effect when it returns");

    Word first = 0;
    for (const auto& [key, value] : store_.scan(letter_of(host), letter_of(host + 1))) {
      const Word seen = std::stoul(value);
      expect(key.back() == '1' || seen <= first, "no write is seen without the one before it");
      first = key.back() == '1' ? seen : 0;
    }
  }

  Node& node_;
  Ranks members_;
  RangeStore store_;
  Word writes_ = 0;
};

const bool kRangeStore = register_workload<OrderedPairs>("range_store");

}  // namespace
}  // namespace farside::faults
