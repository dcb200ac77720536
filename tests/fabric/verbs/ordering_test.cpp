// Outcomes that the memory model forbids, and that the fake device shows whenever it may.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "fabric/verbs/network.hpp"

namespace farside::testing {
namespace {

using ::testing::ElementsAre;

TEST(VerbsOrdering, AWaitDoesNotLandAPutAndAFlushDoes) {
  VerbsNetwork net;
  net.wait(net.put(1, 0, 7));
  EXPECT_EQ(net.words(1)[0], 0U);
  EXPECT_FALSE(net.endpoint().quiet());
  net.wait(net.endpoint().flush(1));
  EXPECT_EQ(net.words(1)[0], 7U);
  EXPECT_TRUE(net.endpoint().quiet());
}

TEST(VerbsOrdering, OnlyARemoteFenceKeepsAPutBehindAGet) {
  VerbsNetwork net;
  net.get(0, 1, 0);
  net.wait(net.put(1, 0, 1));
  EXPECT_EQ(net.words(0)[0], 1U);

  net.get(1, 1, 1);
  net.endpoint().remote_fence(1);
  net.wait(net.put(1, 1, 1));
  EXPECT_EQ(net.words(0)[1], 0U);
}

TEST(VerbsOrdering, AFencedPutSendsWhatAGetFetched) {
  VerbsNetwork net;
  net.words(1)[0] = 5;
  net.get(0, 1, 0);
  net.endpoint().remote_fence(1);
  net.endpoint().put(net.target(1, 1), net.place(0), sizeof(Word));
  net.global_fence();
  EXPECT_EQ(net.words(1)[1], 5U);
}

TEST(VerbsOrdering, NothingOvertakesAnAtomic) {
  VerbsNetwork net;
  net.add(0, 1, 0, 1);
  net.add(1, 1, 0, 10);
  net.get(2, 1, 0);
  net.add(3, 1, 1, 1);
  net.put(1, 1, 100);
  net.global_fence();
  EXPECT_THAT(net.words(0).first(4), ElementsAre(0, 1, 11, 0));
  EXPECT_THAT(net.words(1).first(2), ElementsAre(11, 100));
}

TEST(VerbsOrdering, AFlushLandsAnAtomicWhetherOrNotItWasWaitedFor) {
  VerbsNetwork net;
  net.wait(net.add(0, 1, 0, 1));
  EXPECT_EQ(net.words(1)[0], 0U);
  net.add(0, 2, 0, 1);
  net.global_fence();
  EXPECT_EQ(net.words(1)[0], 1U);
  EXPECT_EQ(net.words(2)[0], 1U);
}

TEST(VerbsOrdering, AGetOrAReadOfNothingShowsThatEarlierPutsHaveLanded) {
  for (const bool reorders : {false, true}) {
    VerbsNetwork net({}, {{}, {.reorders = reorders}});
    net.put(1, 0, 7);
    net.wait(net.endpoint().get(net.place(0), net.target(1), 0));
    EXPECT_EQ(net.words(1)[0], 7U);
    net.put(1, 0, 8);
    net.endpoint().read(nullptr, net.target(1), 0);
    EXPECT_EQ(net.words(1)[0], 8U);
  }
}

/// The promises of the model that node 0 sees broken, on node 1.
std::vector<std::string> broken_promises(VerbsNetwork& net) {
  std::vector<std::string> broken;
  for (Word value = 1; value <= 3; ++value) net.put(1, 0, value);
  fake::settle();
  if (net.words(1)[0] != 3) broken.emplace_back("put, put");

  net.put(1, 1, 5);
  net.wait(net.get(0, 1, 1));
  if (net.words(0)[0] != 5) broken.emplace_back("put, get");

  net.put(1, 2, 6);
  net.global_fence();
  if (net.words(1)[2] != 6) broken.emplace_back("put, fence");

  net.words(1)[3] = 1;
  net.words(1)[4] = 2;
  net.get(1, 1, 3);
  net.wait(net.get(1, 1, 4));
  if (net.words(0)[1] != 2) broken.emplace_back("get, get");
  net.get(2, 1, 3);
  net.wait(net.add(2, 1, 4, 0));
  if (net.words(0)[2] != 2) broken.emplace_back("get, atomic");
  return broken;
}

TEST(VerbsOrdering, HoldsOnCardsThatPlaceOutOfOrder) {
  const fake::Card reordering = {.reorders = true};
  const fake::Card connectx8 = {.part = 0x1023, .reorders = true, .says_in_order = true};
  for (const std::vector<fake::Card>& cards : std::vector<std::vector<fake::Card>>{
           {{}, reordering}, {reordering, {}}, {reordering, reordering}, {connectx8, connectx8}}) {
    for (const int depth : {4, 128}) {
      VerbsNetwork net({.send_depth = depth}, cards);
      EXPECT_THAT(broken_promises(net), ::testing::IsEmpty());
    }
  }
}

TEST(VerbsOrdering, BreaksIfSuchACardIsSaidToKeepOrder) {
  VerbsNetwork net({.in_order = true}, {{.reorders = true}, {.reorders = true}});
  EXPECT_THAT(broken_promises(net),
              ElementsAre("put, put", "put, get", "put, fence", "get, get", "get, atomic"));
}

TEST(VerbsOrdering, APutThatTheCpuMustCopyStillSendsWhatAFencedGetFetched) {
  VerbsNetwork net;
  net.words(1)[0] = ~Word{0};
  net.get(1, 1, 0);
  net.endpoint().remote_fence(1);
  net.endpoint().put(net.target(1, 1), net.place(0) + 4, 5000);
  net.global_fence();
  EXPECT_EQ(net.words(1)[1], ~Word{0} << 32);
}

TEST(VerbsOrdering, AValueIsCopiedAtOnceEvenInABatch) {
  VerbsNetwork net;
  net.endpoint().set_batching(true);
  for (Word i = 0; i < 4; ++i) net.put(1, i, i + 1);
  net.endpoint().set_batching(false);
  fake::settle();
  EXPECT_THAT(net.words(1).first(4), ElementsAre(1, 2, 3, 4));
}

TEST(VerbsOrdering, StagingIsNotReusedWhileAnyPeerNeedsIt) {
  VerbsNetwork net({.inline_limit = 0});
  net.put(2, 0, 42);  // unsignalled, and nothing else goes to node 2
  std::vector<Word> values(VerbsNetwork::kWords);
  std::iota(values.begin(), values.end(), 1);
  net.endpoint().put_value(net.target(1), values.data(), values.size() * sizeof(Word));
  net.global_fence();
  EXPECT_EQ(net.words(2)[0], 42U);
  EXPECT_TRUE(std::ranges::equal(net.words(1), values));

  std::vector<Word> copy(VerbsNetwork::kWords);
  net.endpoint().read(copy.data(), net.target(1), copy.size() * sizeof(Word));
  EXPECT_TRUE(copy == values);
}

TEST(VerbsOrdering, TheOwnersAtomicsGoThroughItsNic) {
  VerbsNetwork net;
  const fabric::Atomic add = {fabric::Atomic::Kind::kFetchAdd, 1, 0};
  EXPECT_EQ(net.endpoint(1).atomic_now(net.target(0), add), 0U);
  EXPECT_EQ(net.words(0)[0], 0U);  // a CPU would see 0, and lose that update
  EXPECT_EQ(net.endpoint(0).atomic_now(net.target(0), add), 1U);
}

TEST(VerbsOrdering, AWaitConcernsOnlyItsPeersAndItsTicket) {
  VerbsNetwork net;
  const fabric::Ticket first = net.get(0, 1, 0);
  net.wait(first);
  fake::set_pace(fake::Pace::kStalled);
  const fabric::Ticket second = net.get(1, 1, 0);
  EXPECT_TRUE(net.endpoint().test(first, fabric::kAllPeers));
  EXPECT_TRUE(net.endpoint().test(second, fabric::mask_of(2)));
  EXPECT_FALSE(net.endpoint().test(second, fabric::mask_of(1)));
}

TEST(VerbsOrdering, RepliesInTheOtherByteOrderAreSwapped) {
  VerbsNetwork net({}, {{.swaps_replies = true}, {}});
  net.words(1)[0] = 0x1122;
  net.wait(net.add(0, 1, 0, 1));
  EXPECT_EQ(net.words(0)[0], 0x1122U);
  const fabric::Atomic swap = {fabric::Atomic::Kind::kCompareSwap, 0x1123, 9};
  EXPECT_EQ(net.endpoint().atomic_now(net.target(1), swap), 0x1123U);
  net.global_fence();
  EXPECT_EQ(net.words(1)[0], 9U);
}

}  // namespace
}  // namespace farside::testing
