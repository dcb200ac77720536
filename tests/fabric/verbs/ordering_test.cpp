// Outcomes that the memory model forbids, and that the fake device shows whenever it may.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "fabric/verbs/rig.hpp"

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

TEST(Ordering, AGetOrAReadOfNothingShowsThatEarlierPutsHaveLanded) {
  for (const bool reorders : {false, true}) {
    Rig rig({}, {{}, {.reorders = reorders}});
    rig.put(1, 0, 7);
    rig.wait(rig.endpoint().get(rig.place(0), rig.target(1), 0));
    EXPECT_EQ(rig.words(1)[0], 7U);
    rig.put(1, 0, 8);
    rig.endpoint().read(nullptr, rig.target(1), 0);
    EXPECT_EQ(rig.words(1)[0], 8U);
  }
}

/// The promises of the model that node 0 sees broken, on node 1.
std::vector<std::string> broken_promises(Rig& rig) {
  std::vector<std::string> broken;
  for (Word value = 1; value <= 3; ++value) rig.put(1, 0, value);
  fake::settle();
  if (rig.words(1)[0] != 3) broken.emplace_back("put, put");

  rig.put(1, 1, 5);
  rig.wait(rig.get(0, 1, 1));
  if (rig.words(0)[0] != 5) broken.emplace_back("put, get");

  rig.put(1, 2, 6);
  rig.global_fence();
  if (rig.words(1)[2] != 6) broken.emplace_back("put, fence");

  rig.words(1)[3] = 1;
  rig.words(1)[4] = 2;
  rig.get(1, 1, 3);
  rig.wait(rig.get(1, 1, 4));
  if (rig.words(0)[1] != 2) broken.emplace_back("get, get");
  rig.get(2, 1, 3);
  rig.wait(rig.add(2, 1, 4, 0));
  if (rig.words(0)[2] != 2) broken.emplace_back("get, atomic");
  return broken;
}

TEST(Ordering, HoldsOnCardsThatPlaceOutOfOrder) {
  const fake::Card reordering = {.reorders = true};
  const fake::Card connectx8 = {.part = 0x1023, .reorders = true, .says_in_order = true};
  for (const std::vector<fake::Card>& cards : std::vector<std::vector<fake::Card>>{
           {{}, reordering}, {reordering, {}}, {reordering, reordering}, {connectx8, connectx8}}) {
    for (const int depth : {4, 128}) {
      Rig rig({.send_depth = depth}, cards);
      EXPECT_THAT(broken_promises(rig), ::testing::IsEmpty());
    }
  }
}

TEST(Ordering, BreaksIfSuchACardIsSaidToKeepOrder) {
  Rig rig({.in_order = true}, {{.reorders = true}, {.reorders = true}});
  EXPECT_THAT(broken_promises(rig),
              ElementsAre("put, put", "put, get", "put, fence", "get, get", "get, atomic"));
}

TEST(Ordering, APutThatTheCpuMustCopyStillSendsWhatAFencedGetFetched) {
  Rig rig;
  rig.words(1)[0] = ~Word{0};
  rig.get(1, 1, 0);
  rig.endpoint().remote_fence(1);
  rig.endpoint().put(rig.target(1, 1), rig.place(0) + 4, 5000);
  rig.global_fence();
  EXPECT_EQ(rig.words(1)[1], ~Word{0} << 32);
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
