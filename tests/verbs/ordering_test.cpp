// Outcomes that the memory model forbids, and that the fake device shows whenever it may.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "verbs/rig.hpp"

namespace farside::testing {
namespace {

using fabric::Atomic;
using ::testing::ElementsAre;

TEST(Ordering, AWaitDoesNotLandAPutAndAFlushDoes) {
  Rig rig;
  rig.wait(rig.put(1, 0, 7));
  EXPECT_EQ(rig.words(1)[0], 0U);
  EXPECT_FALSE(rig.endpoint().quiet());
  rig.wait(rig.endpoint().flush(1));
  EXPECT_EQ(rig.words(1)[0], 7U);
  EXPECT_TRUE(rig.endpoint().quiet());
}

TEST(Ordering, OnlyARemoteFenceKeepsAPutBehindAGet) {
  Rig rig;
  rig.get(0, 1, 0);
  rig.wait(rig.put(1, 0, 1));
  EXPECT_EQ(rig.words(0)[0], 1U);

  rig.get(1, 1, 1);
  rig.endpoint().remote_fence(1);
  rig.wait(rig.put(1, 1, 1));
  EXPECT_EQ(rig.words(0)[1], 0U);
}

TEST(Ordering, AFencedPutSendsWhatAGetFetched) {
  Rig rig;
  rig.words(1)[0] = 5;
  rig.get(0, 1, 0);
  rig.endpoint().remote_fence(1);
  rig.endpoint().put(rig.target(1, 1), rig.place(0), sizeof(Word));
  rig.global_fence();
  EXPECT_EQ(rig.words(1)[1], 5U);
}

TEST(Ordering, NothingOvertakesAnAtomic) {
  Rig rig;
  rig.add(0, 1, 0, 1);
  rig.add(1, 1, 0, 10);
  rig.get(2, 1, 0);
  rig.add(3, 1, 1, 1);
  rig.put(1, 1, 100);
  rig.global_fence();
  EXPECT_THAT(rig.words(0).first(4), ElementsAre(0, 1, 11, 0));
  EXPECT_THAT(rig.words(1).first(2), ElementsAre(11, 100));
}

TEST(Ordering, AFlushLandsAnAtomicWhetherOrNotItWasWaitedFor) {
  Rig rig;
  rig.wait(rig.add(0, 1, 0, 1));
  EXPECT_EQ(rig.words(1)[0], 0U);
  rig.add(0, 2, 0, 1);
  rig.global_fence();
  EXPECT_EQ(rig.words(1)[0], 1U);
  EXPECT_EQ(rig.words(2)[0], 1U);
}

TEST(Ordering, AGetOfNothingIsNoFlush) {
  Rig rig;
  rig.put(1, 0, 7);
  rig.endpoint().get(rig.place(0), rig.target(1), 0);
  rig.global_fence();
  EXPECT_EQ(rig.words(1)[0], 7U);
}

TEST(Ordering, AValueIsCopiedAtOnceEvenInABatch) {
  Rig rig;
  rig.endpoint().set_batching(true);
  for (Word i = 0; i < 4; ++i) rig.put(1, i, i + 1);
  rig.endpoint().set_batching(false);
  fake::settle();
  EXPECT_THAT(rig.words(1).first(4), ElementsAre(1, 2, 3, 4));
}

TEST(Ordering, StagingIsNotReusedWhileAnyPeerNeedsIt) {
  Rig rig({.inline_limit = 0});
  rig.put(2, 0, 42);  // unsignalled, and nothing else goes to node 2
  std::vector<Word> values(Rig::kWords);
  std::iota(values.begin(), values.end(), 1);
  rig.endpoint().put_value(rig.target(1), values.data(), values.size() * sizeof(Word));
  rig.global_fence();
  EXPECT_EQ(rig.words(2)[0], 42U);
  EXPECT_TRUE(std::ranges::equal(rig.words(1), values));

  std::vector<Word> copy(Rig::kWords);
  rig.endpoint().read(copy.data(), rig.target(1), copy.size() * sizeof(Word));
  EXPECT_TRUE(copy == values);
}

TEST(Ordering, TheOwnersAtomicsGoThroughItsNic) {
  Rig rig;
  const Atomic add = {Atomic::Kind::kFetchAdd, 1, 0};
  EXPECT_EQ(rig.endpoint(1).atomic_now(rig.target(0), add), 0U);
  EXPECT_EQ(rig.words(0)[0], 0U);  // a CPU would see 0, and lose that update
  EXPECT_EQ(rig.endpoint(0).atomic_now(rig.target(0), add), 1U);
}

TEST(Ordering, AWaitConcernsOnlyItsPeersAndItsTicket) {
  Rig rig;
  const fabric::Ticket first = rig.get(0, 1, 0);
  rig.wait(first);
  fake::set_pace(fake::Pace::kStalled);
  const fabric::Ticket second = rig.get(1, 1, 0);
  EXPECT_TRUE(rig.endpoint().test(first, fabric::kAllPeers));
  EXPECT_TRUE(rig.endpoint().test(second, fabric::mask_of(2)));
  EXPECT_FALSE(rig.endpoint().test(second, fabric::mask_of(1)));
}

TEST(Ordering, RepliesInTheOtherByteOrderAreTurnedRound) {
  Rig rig({}, {{.swaps_replies = true}, {}});
  rig.words(1)[0] = 0x1122;
  rig.wait(rig.add(0, 1, 0, 1));
  EXPECT_EQ(rig.words(0)[0], 0x1122U);
  const Atomic swap = {Atomic::Kind::kCompareSwap, 0x1123, 9};
  EXPECT_EQ(rig.endpoint().atomic_now(rig.target(1), swap), 0x1123U);
  rig.global_fence();
  EXPECT_EQ(rig.words(1)[0], 9U);
}

}  // namespace
}  // namespace farside::testing
