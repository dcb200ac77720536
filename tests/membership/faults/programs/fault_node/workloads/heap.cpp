// A protected block is whole and its own, wherever a node dies, and the dead hold up little.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class SwappedBlocks : public Workload {
 public:
  explicit SwappedBlocks(const Team& team)
      : node_(team.node),
        members_(team.members),
        heap_(node_, team.name + "heap", {kBytes, {}, team.members}),
        links_(node_, team.name + "links", 1, {.participants = team.members}) {}

  void step(Word number) override {
    node_.check_alive(members_);
    replace(members_[number % members_.size()], number);
  }

  void examine(Rank lost) override {
    for (const Rank host : members_) {
      if (host == lost) continue;
      try {
        for (Word number = 0; number < 4; ++number) replace(host, number);
        expect(heap_.free_bytes(host) >= kBytes / 2, "the dead hold up only a few blocks");
      } catch (const PeerError& error) {
        expect(error.rank() != lost, "the dead hold up no call on another host");
      }
    }
  }

 private:
  static constexpr std::size_t kBytes = 128 * Heap::kGranuleBytes;

  using Stamped = std::array<Word, 4>;

  /// Swaps the block that `host`'s link points to for a new one on that host.
  void replace(Rank host, Word number) {
    const Word stamp = number << 16 | static_cast<Word>(node_.rank());
    Heap::Guard guard(heap_);
    const Remote<Stamped> old = guard.protect(links_.on(host));
    const Stamped seen = old ? node_.read(old) : Stamped{};
    expect(std::ranges::count(seen, seen[0]) == 4, "a block is whole");
    const Remote<Stamped> fresh = heap_.allocate_on(host, Stamped{stamp, stamp, stamp, stamp});
    if (heap_.compare_swap(links_.on(host), old, fresh) != old) {
      heap_.free(fresh);
    } else if (old) {
      heap_.retire(old);
    }
    if (old) expect(node_.read(old) == seen, "a protected block is not reused");
  }

  Node& node_;
  Ranks members_;
  Heap heap_;
  Region<Remote<Stamped>> links_;
};

const bool kHeap = register_workload<SwappedBlocks>("heap");

}  // namespace
}  // namespace farside::faults
