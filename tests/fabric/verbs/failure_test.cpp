#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <latch>
#include <thread>

#include "fabric/verbs/rig.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;

std::string error_of_wait(Rig& rig, fabric::Ticket ticket) {
  return thrown<PeerError>([&] { rig.wait(ticket); });
}

// NVIDIA/nccl#2119
TEST(Failure, EveryQueuePairFailsWhileFull) {
  Rig rig({.send_depth = 4});
  fake::set_pace(fake::Pace::kStalled);
  for (const Rank peer : {0, 1, 2}) {
    for (Word i = 0; i < 3; ++i) rig.put(peer, i, 1);
    rig.endpoint().flush(peer);
  }
  const std::jthread saboteur([] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    fake::fail_busy_queue_pairs(IBV_WC_RETRY_EXC_ERR);
  });
  for (const Rank peer : {0, 1, 2}) {
    EXPECT_THAT(thrown<PeerError>([&] { rig.put(peer, 0, 1); }),
                AllOf(HasSubstr(std::to_string(peer)), HasSubstr("retry counter exceeded")));
  }
  EXPECT_TRUE(rig.endpoint().quiet());
}

TEST(Failure, LostWorkNeverCountsAsDoneAndOtherPeersGoOn) {
  Rig rig;
  const fabric::Ticket before = rig.get(0, 1, 0);
  rig.wait(before);
  const fabric::Ticket lost = rig.get(0, 1, 0);
  fake::fail_busy_queue_pairs(IBV_WC_REM_OP_ERR);
  EXPECT_THAT(error_of_wait(rig, lost), HasSubstr("remote operation error"));
  EXPECT_THAT(error_of_wait(rig, lost), HasSubstr("remote operation error"));
  EXPECT_THROW(rig.put(1, 0, 1), PeerError);
  EXPECT_THROW(rig.endpoint().flush(1), PeerError);

  rig.wait(before);
  rig.put(2, 0, 7);
  rig.global_fence();
  EXPECT_EQ(rig.words(2)[0], 7U);
}

TEST(Failure, AnOutageOfTwentySecondsLosesNobodyAndOneOfFortyDoes) {
  Rig rig;
  const fabric::Ticket delayed = rig.get(0, 1, 0);
  fake::simulate_outage(std::chrono::seconds(20));
  rig.wait(delayed);
  const fabric::Ticket lost = rig.get(0, 1, 0);
  fake::simulate_outage(std::chrono::seconds(40));
  EXPECT_THROW(rig.wait(lost), PeerError);
}

TEST(Failure, AnAddressThatIsSlowToResolveIsTriedAgainAtEitherEnd) {
  Rig rig;
  std::array<std::atomic<int>, 2> attempts = {};
  fake::resolve_with(
      [&](bool responder) { return ++attempts[responder ? 1 : 0] <= 5 ? ETIMEDOUT : 0; });
  rig.put(1, 0, 7);
  rig.global_fence();
  EXPECT_EQ(rig.words(1)[0], 7U);
  EXPECT_EQ(attempts[0], 6);
  EXPECT_EQ(attempts[1], 6);
}

TEST(Failure, AnAddressThatNeverResolvesIsAnErrorAndADeathEndsTheAttempts) {
  Rig rig;
  fake::resolve_with([](bool responder) { return responder ? ETIMEDOUT : 0; });
  EXPECT_THAT(thrown<ResourceError>([&] { rig.put(1, 0, 7); }),
              AllOf(HasSubstr("timed out"), HasSubstr("check the route")));
  fake::resolve_with([&](bool responder) {
    if (!responder) rig.announce_death(2);
    return ETIMEDOUT;
  });
  EXPECT_THAT(thrown<PeerError>([&] { rig.put(2, 0, 7); }), HasSubstr("it was killed"));
  rig.fabric(2).shut_out(0);
}

TEST(Failure, ResolvingOneAddressHoldsUpNoOtherQuestion) {
  Rig rig;
  std::atomic<bool> first = true;
  std::latch resolving(1);
  std::latch resolved(1);
  const std::thread::id answering = std::this_thread::get_id();
  fake::resolve_with([&](bool responder) {
    EXPECT_FALSE(responder && std::this_thread::get_id() == answering);
    if (responder && first.exchange(false)) {
      resolving.count_down();
      resolved.wait();
    }
    return 0;
  });
  const std::jthread slow([&] { rig.put(1, 0, 7); });
  resolving.wait();
  Word value = 1;
  rig.endpoint(2).read(&value, rig.target(1), sizeof value);
  EXPECT_EQ(value, 0U);
  resolved.count_down();
}

TEST(Failure, AFailedAtomicIsNotTriedAgain) {
  Rig rig;
  const fabric::Ticket ticket = rig.add(0, 1, 0, 1);
  fake::fail_busy_queue_pairs(IBV_WC_RETRY_EXC_ERR);
  EXPECT_THROW(rig.wait(ticket), PeerError);
  EXPECT_EQ(fake::take_log(), "atomic+signal");
}

TEST(Failure, AnOverrunIsAnErrorAndNoHang) {
  Rig rig;
  const fabric::Ticket ticket = rig.get(0, 1, 0);
  fake::overrun_completion_queues();
  EXPECT_THAT(error_of_wait(rig, ticket), HasSubstr("CQ error"));
}

TEST(Failure, ADeathEndsAWaitAndTheNicLetsGoOfTheBuffer) {
  Rig rig;
  rig.words(1)[0] = 7;
  fake::set_pace(fake::Pace::kStalled);
  const fabric::Ticket ticket = rig.get(0, 1, 0);
  rig.announce_death(1);
  EXPECT_THAT(error_of_wait(rig, ticket), HasSubstr("it was killed"));
  EXPECT_TRUE(rig.endpoint().quiet());
  fake::settle();
  EXPECT_EQ(rig.words(0)[0], 0U);
}

TEST(Failure, APeerThatHasLeftIsAnErrorOnlyOnceSomethingIsPostedToIt) {
  Rig rig;
  rig.put(1, 0, 1);
  rig.global_fence();
  rig.leave(1);
  rig.global_fence();
  rig.wait(rig.endpoint().flush(1));
  EXPECT_THAT(error_of_wait(rig, rig.put(1, 0, 1)), HasSubstr("the node has left"));
}

TEST(Failure, OnlyAPeerThatDoesNotAnswerIsReportedToTheJob) {
  Rig rig;
  for (const auto& [peer, status] :
       {std::pair(1, IBV_WC_LOC_PROT_ERR), std::pair(2, IBV_WC_RETRY_EXC_ERR)}) {
    const fabric::Ticket ticket = rig.get(0, peer, 0);
    fake::fail_busy_queue_pairs(status);
    EXPECT_THROW(rig.wait(ticket), PeerError);
  }
  EXPECT_EQ(rig.lost(), std::set<Rank>{2});
}

TEST(Failure, APeerThatIsShutOutLandsNothingAndCannotConnectAgain) {
  Rig rig;
  const fabric::Ticket ticket = rig.put(1, 0, 7);
  rig.fabric(1).shut_out(0);
  EXPECT_THROW(rig.wait(ticket), PeerError);
  EXPECT_THROW(rig.fabric().open_endpoint()->put_word(rig.target(1), 7), ResourceError);
  fake::settle();
  EXPECT_EQ(rig.words(1)[0], 0U);
}

TEST(Failure, WritingOffAPeerFreesLaterFlushesButNotItsOwnWork) {
  Rig rig;
  const fabric::Ticket lost = rig.get(0, 1, 0);
  rig.put(2, 0, 7);
  rig.endpoint().write_off(1);
  rig.global_fence();
  EXPECT_EQ(rig.words(2)[0], 7U);
  EXPECT_THROW(rig.wait(lost), PeerError);
}

TEST(Failure, AChainResumesAtTheRequestThatWasRefused) {
  Rig rig;
  rig.endpoint().set_batching(true);
  for (Word i = 0; i < 5; ++i) rig.add(i, 1, i, 1);
  fake::refuse(2, ENOMEM, 3);
  rig.global_fence();
  EXPECT_THAT(rig.words(1).first(5), Each(1));
  EXPECT_EQ(rig.endpoint().counters(1).requests, 6U);
}

TEST(Failure, ASingleRefusedPutIsSentOnce) {
  Rig rig;
  rig.put(1, 0, 1);
  fake::refuse(0, ENOMEM, 2);
  rig.put(1, 1, 1);
  EXPECT_EQ(fake::take_log(), "write+inline write+inline");
}

TEST(Failure, EndingABatchKeepsARefusalForTheWait) {
  Rig rig;
  rig.endpoint().set_batching(true);
  const fabric::Ticket ticket = rig.put(1, 0, 1);
  fake::refuse(0, EIO);
  rig.endpoint().set_batching(false);
  EXPECT_THAT(error_of_wait(rig, ticket), HasSubstr("refused a request: Input/output error"));
}

}  // namespace
}  // namespace farside::testing
