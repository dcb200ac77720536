// One holder at a time, and none after a holder that died.

#include <mutex>

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

template <class Lock>
class Contention : public Workload {
 public:
  explicit Contention(const Team& team)
      : node_(team.node),
        home_(team.members.front()),
        lock_(node_, team.name + "lock", {home_, team.members}),
        holder_(node_, team.name + "holder", 1, {team.members, {home_}}) {}

  void step(Word /*number*/) override {
    const std::scoped_lock guard(lock_);
    expect(node_.read(holder_.on(home_)) == kNobody, "nobody else is inside, alive or dead");
    node_.put(holder_.on(home_), mark_of(node_.rank()));
    expect(node_.read(holder_.on(home_)) == mark_of(node_.rank()), "nobody else has come in");
    node_.put(holder_.on(home_), kNobody);
    if constexpr (std::is_same_v<Lock, WeakLock>) node_.global_fence(home_);
  }

  void examine(Rank lost) override {
    if (node_.rank() != home_ || holder_.local().load() != mark_of(lost)) return;
    try {
      const std::scoped_lock guard(lock_);
    } catch (const PeerError&) {
      return;
    }
    expect(false, "a lock whose holder died is not granted, acknowledged or not");
  }

 private:
  static constexpr Word kNobody = 0;
  static Word mark_of(Rank rank) { return static_cast<Word>(rank) + 1; }

  Node& node_;
  Rank home_;
  Lock lock_;
  Region<Word> holder_;
};

/// The first lock of a table, whose home is the first participant.
class FirstOfTable {
 public:
  FirstOfTable(Node& node, std::string_view name, const LockOptions& options)
      : table_(node, name, 100, {.participants = options.participants}) {}

  void lock() { table_[0].lock(); }
  void unlock() { table_[0].unlock(); }

 private:
  LockTable table_;
};

const bool kAsymmetricLock = register_workload<Contention<AsymmetricLock>>("asymmetric_lock");
const bool kLockTable = register_workload<Contention<FirstOfTable>>("lock_table");
const bool kNodeLock = register_workload<Contention<NodeLock>>("node_lock");
const bool kStrongLock = register_workload<Contention<StrongLock>>("strong_lock");
const bool kWeakLock = register_workload<Contention<WeakLock>>("weak_lock");

}  // namespace
}  // namespace farside::faults
