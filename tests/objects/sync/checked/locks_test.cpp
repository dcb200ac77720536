#include <mutex>

#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

/// Of three nodes, neither the first nor the last, which are the clients.
constexpr Rank kMiddleHome = 1;

/// Adds 1 to a word on the home. Only the weak lock needs help.
template <class Lock>
void increment(Node& node, Lock& lock, const Region<Word>& counter) {
  const std::scoped_lock guard(lock);
  node.put(counter.on(kMiddleHome), node.read(counter.on(kMiddleHome)) + 1);
  if constexpr (std::is_same_v<Lock, WeakLock>) node.global_fence(kMiddleHome);
}

/// Runs `client(node, add)` on three nodes, and expects `total` increments in all.
template <class Lock>
void count_to(Word total, const std::function<void(Node&, const std::function<void()>&)>& client) {
  verify(3, [&](Node& node) {
    const Region<Word> counter(node, "counter");
    Lock lock(node, "lock", {.home = kMiddleHome});
    Barrier done(node, "done");
    client(node, [&] { increment(node, lock, counter); });
    done.arrive_and_wait();
    if (node.rank() == kMiddleHome) expect(counter.local().load() == total, "no increment is lost");
  });
}

template <class Lock>
class CheckedFairLock : public ::testing::Test {};
using Locks = ::testing::Types<WeakLock, NodeLock, StrongLock>;
TYPED_TEST_SUITE(CheckedFairLock, Locks, );

TYPED_TEST(CheckedFairLock, ExcludesThreeNodes) {
  count_to<TypeParam>(3, [](Node&, const auto& add) { add(); });
}

TYPED_TEST(CheckedFairLock, ExcludesTwoThreadsOfANode) {
  count_to<TypeParam>(3, [](Node& node, const auto& add) {
    if (node.rank() == 0) {
      const Thread other = node.spawn(add);
      add();
    }
    if (node.rank() == 2) add();
  });
}

TYPED_TEST(CheckedFairLock, CanBeTakenTwice) {
  count_to<TypeParam>(4, [](Node& node, const auto& add) {
    if (node.rank() == kMiddleHome) return;
    add();
    add();
  });
}

/// Node 0 puts x and y on `host` under the lock, and node 2 reads both under it.
template <class Lock>
Outcomes reads_of_pair_on(Rank host) {
  return verify(3, [host](Node& node) {
    const Region<Word> x(node, "x");
    const Region<Word> y(node, "y");
    Lock lock(node, "lock", {.home = kMiddleHome});
    if (node.rank() == kMiddleHome) return;
    const std::scoped_lock guard(lock);
    if (node.rank() == 0) {
      node.put(x.on(host), 1);
      node.put(y.on(host), 1);
    } else {
      observe("x", node.read(x.on(host)));
      observe("y", node.read(y.on(host)));
    }
  });
}

Outcome pair_read(Word x, Word y) { return {{"x", x}, {"y", y}}; }
Outcomes equal_reads() { return {pair_read(0, 0), pair_read(1, 1)}; }
Outcomes any_reads() {
  return {pair_read(0, 0), pair_read(0, 1), pair_read(1, 0), pair_read(1, 1)};
}

TEST(CheckedLocks, OnlyTheWeakOneLeavesItsHomeUnprotected) {
  EXPECT_EQ(reads_of_pair_on<WeakLock>(kMiddleHome), any_reads());
  EXPECT_EQ(reads_of_pair_on<NodeLock>(kMiddleHome), equal_reads());
  EXPECT_EQ(reads_of_pair_on<StrongLock>(kMiddleHome), equal_reads());
}

TEST(CheckedLocks, OnlyTheStrongOnePromisesToProtectOtherNodes) {
  EXPECT_EQ(reads_of_pair_on<NodeLock>(2), any_reads());
  EXPECT_EQ(reads_of_pair_on<StrongLock>(2), equal_reads());
  // More than the weak lock promises: its release follows the puts on the reader's queue pair.
  EXPECT_EQ(reads_of_pair_on<WeakLock>(2), equal_reads());
}

/// NodeLock, with a choice about its fence.
template <bool Fenced>
class OwnNodeLock {
 public:
  OwnNodeLock(Node& node, std::string_view name, const LockOptions& options)
      : node_(node), home_(options.home), words_(node, name, 2) {}

  void lock() {
    ticket_ = node_.fetch_add(words_.on(home_, kNext), 1);
    node_.await([&] { return node_.read(words_.on(home_, kServing)) == ticket_; });
  }

  void unlock() {
    if (Fenced) node_.remote_fence(home_);
    node_.put(words_.on(home_, kServing), ticket_ + 1);
  }

 private:
  static constexpr std::size_t kNext = 0;
  static constexpr std::size_t kServing = 1;

  Node& node_;
  Rank home_;
  Region<Word> words_;
  Word ticket_ = 0;
};

/// Node 2 posts gets under the lock and waits for them outside it, while node 0 writes under it.
template <class Lock>
void get_pair(Node& node) {
  const Region<Word> pair(node, "pair", 2);
  const Buffer<Word> got(node, 2);
  Lock lock(node, "lock", {.home = kMiddleHome});
  if (node.rank() == kMiddleHome) return;
  Work work;
  lock.lock();
  for (std::size_t i = 0; i < 2; ++i) {
    const Remote<Word> word = pair.on(kMiddleHome, i);
    work |= node.rank() == 0 ? node.put(word, 1) : node.get(got.local(i), word);
  }
  lock.unlock();
  node.wait(work);
  expect(got.local(0).load() == got.local(1).load(), "the gets stay inside the lock");
}

TEST(CheckedLocks, NodeAndStrongLocksKeepGetsInside) {
  verify(3, get_pair<NodeLock>);
  verify(3, get_pair<StrongLock>);
}

TEST(CheckedLocks, ANodeLockNeedsItsRemoteFence) {
  refute(3, get_pair<OwnNodeLock<false>>);
  verify(3, get_pair<OwnNodeLock<true>>);
}

}  // namespace
}  // namespace farside::testing
