// Exactly which requests an operation becomes.

#include <gtest/gtest.h>

#include <array>

#include "fabric/verbs/rig.hpp"

namespace farside::testing {
namespace {

TEST(Requests, AValueIsInlineAndOnlyAWaitAsksForACompletion) {
  Rig rig;
  rig.put(1, 0, 1);
  const fabric::Ticket ticket = rig.put(1, 0, 2);
  EXPECT_EQ(fake::take_log(), "write+inline write+inline");
  rig.wait(ticket);
  rig.wait(ticket);
  EXPECT_EQ(fake::take_log(), "empty+signal");
}

TEST(Requests, AWaitAddsNothingIfACompletionIsComing) {
  Rig rig;
  const fabric::Ticket ticket = rig.put(1, 0, 1);
  rig.get(0, 1, 0);
  rig.put(1, 0, 2);
  rig.wait(ticket);
  EXPECT_EQ(fake::take_log(), "write+inline read+signal write");
}

TEST(Requests, AWaitInABatchSignalsTheLastHeldRequest) {
  Rig rig;
  rig.endpoint().set_batching(true);
  const fabric::Ticket ticket = rig.put(1, 0, 1);
  rig.put(1, 1, 1);
  EXPECT_EQ(fake::take_log(), "");
  rig.wait(ticket);
  EXPECT_EQ(fake::take_log(), "write+inline write+inline+signal");
}

TEST(Requests, ABatchInterruptsARunOfWords) {
  Rig rig;
  rig.put(1, 0, 1);
  rig.endpoint().set_batching(true);
  rig.put(1, 0, 2);
  rig.put(1, 0, 3);
  rig.endpoint().set_batching(false);
  EXPECT_EQ(rig.endpoint().counters(1).doorbells, 2U);
}

TEST(Requests, NetworkMemoryAndLongValuesAreNotInline) {
  Rig rig({.inline_limit = 16});
  const std::array<Word, 3> value = {};
  rig.endpoint().put(rig.target(1), rig.place(0), sizeof(Word));
  rig.endpoint().put_value(rig.target(1), value.data(), 16);
  rig.endpoint().put_value(rig.target(1), value.data(), 17);
  EXPECT_EQ(fake::take_log(), "write write+inline write");
}

TEST(Requests, NothingIsInlineWhileAGetIsOutstanding) {
  Rig rig;
  rig.put(1, 0, 1);
  const fabric::Ticket ticket = rig.get(0, 1, 0);
  rig.put(1, 1, 1);
  rig.wait(ticket);
  rig.put(1, 2, 1);
  EXPECT_EQ(fake::take_log(), "write+inline read+signal write write+inline");
}

TEST(Requests, AFenceGoesOnTheNextRequestAndOnlyIfItHasSomethingToWaitFor) {
  Rig rig;
  rig.endpoint().remote_fence(1);
  rig.get(0, 1, 0);
  rig.endpoint().remote_fence(1);
  rig.put(1, 0, 1);
  rig.wait(rig.get(0, 1, 0));
  rig.endpoint().remote_fence(1);
  rig.put(1, 0, 1);
  EXPECT_EQ(fake::take_log(), "read+signal write+fence read+signal write+inline");
}

TEST(Requests, EveryQuarterOfTheQueueIsSignalled) {
  Rig rig({.send_depth = 64});
  for (Word i = 0; i < 1600; ++i) rig.put(1, 0, i);
  EXPECT_EQ(rig.endpoint().counters(1),
            (Counters{.requests = 1600, .doorbells = 1600, .completions = 100, .connections = 1}));
}

TEST(Requests, AFlushReadsOnlyWhereAWriteMayNotHaveLanded) {
  Rig rig;
  rig.global_fence();
  EXPECT_EQ(rig.endpoint().counters(1), Counters{});

  rig.put(1, 0, 1);
  rig.put(2, 0, 1);
  rig.words(2)[1] = 5;
  rig.get(0, 2, 1);
  fake::take_log();
  rig.global_fence();
  EXPECT_EQ(fake::take_log(), "read+signal");
  EXPECT_EQ(rig.words(2)[0], 1U);
  EXPECT_EQ(rig.words(0)[0], 5U);

  rig.global_fence();
  rig.wait(rig.endpoint().flush(1));
  EXPECT_EQ(fake::take_log(), "");
}

TEST(Requests, WithoutAPromiseOfOrderAnAtomicFollowsEachPutButNotEachPiece) {
  Rig rig({},
          {{.max_message = 64}, {.says_in_order = false}, {.vendor = 0, .says_in_order = false}});
  rig.endpoint().put(rig.target(1), rig.place(0), 128);
  rig.put(1, 0, 1);
  rig.add(0, 1, 0, 1);
  EXPECT_EQ(fake::take_log(), "write write atomic+signal write+fence atomic+fence+signal");

  rig.put(2, 0, 1);  // Soft-RoCE is known to keep order
  rig.put(2, 0, 2);
  EXPECT_EQ(fake::take_log(), "write+inline write+inline");
}

TEST(Requests, TakeNoLockWhileThereAreThreadDomains) {
  Rig rig({}, {{.thread_domains = 1}, {}});
  const std::uint64_t before = fake::locked_posts();
  rig.put(1, 0, 1);
  rig.put(0, 0, 1);
  rig.global_fence();
  EXPECT_EQ(fake::locked_posts(), before);

  Word value = 0;
  rig.fabric().open_endpoint()->read(&value, rig.target(1), sizeof value);
  EXPECT_EQ(value, 1U);
  EXPECT_EQ(fake::locked_posts(), before + 1);
}

TEST(Requests, AFullQueueStillHasRoomForAFlush) {
  Rig rig({.send_depth = 8});
  fake::set_pace(fake::Pace::kStalled);
  for (Word i = 0; i < 7; ++i) rig.put(1, i, 1);
  const fabric::Ticket ticket = rig.endpoint().flush(1);
  EXPECT_FALSE(rig.endpoint().test(ticket, fabric::kAllPeers));
  EXPECT_EQ(rig.endpoint().counters(1).requests, 8U);
}

}  // namespace
}  // namespace farside::testing
