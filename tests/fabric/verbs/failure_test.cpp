#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <latch>
#include <thread>

#include "fabric/verbs/network.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;

std::string error_of_wait(VerbsNetwork& net, fabric::Ticket ticket) {
  return thrown<PeerError>([&] { net.wait(ticket); });
}

// NVIDIA/nccl#2119
TEST(VerbsFailure, EveryQueuePairFailsWhileFull) {
  VerbsNetwork net({.send_depth = 4});
  fake::set_pace(fake::Pace::kStalled);
  for (const Rank peer : {0, 1, 2}) {
    for (Word i = 0; i < 3; ++i) net.put(peer, i, 1);
    net.endpoint().flush(peer);
  }
  const std::jthread saboteur([] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    fake::fail_busy_queue_pairs(IBV_WC_RETRY_EXC_ERR);
  });
  for (const Rank peer : {0, 1, 2}) {
    EXPECT_THAT(thrown<PeerError>([&] { net.put(peer, 0, 1); }),
                AllOf(HasSubstr(std::to_string(peer)), HasSubstr("retry counter exceeded")));
  }
  EXPECT_TRUE(net.endpoint().quiet());
}

TEST(VerbsFailure, LostWorkNeverCountsAsDoneAndOtherPeersGoOn) {
  VerbsNetwork net;
  const fabric::Ticket before = net.get(0, 1, 0);
  net.wait(before);
  const fabric::Ticket lost = net.get(0, 1, 0);
  fake::fail_busy_queue_pairs(IBV_WC_REM_OP_ERR);
  EXPECT_THAT(error_of_wait(net, lost), HasSubstr("remote operation error"));
  EXPECT_THAT(error_of_wait(net, lost), HasSubstr("remote operation error"));
  EXPECT_THROW(net.put(1, 0, 1), PeerError);
  EXPECT_THROW(net.endpoint().flush(1), PeerError);

  net.wait(before);
  net.put(2, 0, 7);
  net.global_fence();
  EXPECT_EQ(net.words(2)[0], 7U);
}

TEST(VerbsFailure, AnOutageOfTwentySecondsLosesNobodyAndOneOfFortyDoes) {
  VerbsNetwork net;
  const fabric::Ticket delayed = net.get(0, 1, 0);
  fake::simulate_outage(std::chrono::seconds(20));
  net.wait(delayed);
  const fabric::Ticket lost = net.get(0, 1, 0);
  fake::simulate_outage(std::chrono::seconds(40));
  EXPECT_THROW(net.wait(lost), PeerError);
}

TEST(VerbsFailure, AnAddressThatIsSlowToResolveIsTriedAgainAtEitherEnd) {
  VerbsNetwork net;
  std::array<std::atomic<int>, 2> attempts = {};
  fake::resolve_with(
      [&](bool responder) { return ++attempts[responder ? 1 : 0] <= 5 ? ETIMEDOUT : 0; });
  net.put(1, 0, 7);
  net.global_fence();
  EXPECT_EQ(net.words(1)[0], 7U);
  EXPECT_EQ(attempts[0], 6);
  EXPECT_EQ(attempts[1], 6);
}

TEST(VerbsFailure, AnAddressThatNeverResolvesIsAnErrorAndADeathEndsTheAttempts) {
  VerbsNetwork net;
  fake::resolve_with([](bool responder) { return responder ? ETIMEDOUT : 0; });
  EXPECT_THAT(thrown<ResourceError>([&] { net.put(1, 0, 7); }),
              AllOf(HasSubstr("timed out"), HasSubstr("check the route")));
  fake::resolve_with([&](bool responder) {
    if (!responder) net.announce_death(2);
    return ETIMEDOUT;
  });
  EXPECT_THAT(thrown<PeerError>([&] { net.put(2, 0, 7); }), HasSubstr("it was killed"));
  net.fabric(2).shut_out(0);
}

TEST(VerbsFailure, ResolvingOneAddressHoldsUpNoOtherQuestion) {
  VerbsNetwork net;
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
  const std::jthread slow([&] { net.put(1, 0, 7); });
  resolving.wait();
  Word value = 1;
  net.endpoint(2).read(&value, net.target(1), sizeof value);
  EXPECT_EQ(value, 0U);
  resolved.count_down();
}

TEST(VerbsFailure, AFailedAtomicIsNotTriedAgain) {
  VerbsNetwork net;
  const fabric::Ticket ticket = net.add(0, 1, 0, 1);
  fake::fail_busy_queue_pairs(IBV_WC_RETRY_EXC_ERR);
  EXPECT_THROW(net.wait(ticket), PeerError);
  EXPECT_EQ(fake::take_log(), "atomic+signal");
}

TEST(VerbsFailure, AnOverrunIsAnErrorAndNoHang) {
  VerbsNetwork net;
  const fabric::Ticket ticket = net.get(0, 1, 0);
  fake::overrun_completion_queues();
  EXPECT_THAT(error_of_wait(net, ticket), HasSubstr("CQ error"));
}

TEST(VerbsFailure, ADeathEndsAWaitAndTheNicLetsGoOfTheBuffer) {
  VerbsNetwork net;
  net.words(1)[0] = 7;
  fake::set_pace(fake::Pace::kStalled);
  const fabric::Ticket ticket = net.get(0, 1, 0);
  net.announce_death(1);
  EXPECT_THAT(error_of_wait(net, ticket), HasSubstr("it was killed"));
  EXPECT_TRUE(net.endpoint().quiet());
  fake::settle();
  EXPECT_EQ(net.words(0)[0], 0U);
}

TEST(VerbsFailure, APeerThatHasLeftIsAnErrorOnlyOnceSomethingIsPostedToIt) {
  VerbsNetwork net;
  net.put(1, 0, 1);
  net.global_fence();
  net.leave(1);
  net.global_fence();
  net.wait(net.endpoint().flush(1));
  EXPECT_THAT(error_of_wait(net, net.put(1, 0, 1)), HasSubstr("the node has left"));
}

TEST(VerbsFailure, OnlyAPeerThatDoesNotAnswerIsReportedToTheJob) {
  VerbsNetwork net;
  for (const auto& [peer, status] :
       {std::pair(1, IBV_WC_LOC_PROT_ERR), std::pair(2, IBV_WC_RETRY_EXC_ERR)}) {
    const fabric::Ticket ticket = net.get(0, peer, 0);
    fake::fail_busy_queue_pairs(status);
    EXPECT_THROW(net.wait(ticket), PeerError);
  }
  EXPECT_EQ(net.lost(), std::set<Rank>{2});
}

TEST(VerbsFailure, APeerThatIsShutOutLandsNothingAndCannotConnectAgain) {
  VerbsNetwork net;
  const fabric::Ticket ticket = net.put(1, 0, 7);
  net.fabric(1).shut_out(0);
  EXPECT_THROW(net.wait(ticket), PeerError);
  EXPECT_THROW(net.fabric().open_endpoint()->put_word(net.target(1), 7), ResourceError);
  fake::settle();
  EXPECT_EQ(net.words(1)[0], 0U);
}

TEST(VerbsFailure, WritingOffAPeerFreesLaterFlushesButNotItsOwnWork) {
  VerbsNetwork net;
  const fabric::Ticket lost = net.get(0, 1, 0);
  net.put(2, 0, 7);
  net.endpoint().write_off(1);
  net.global_fence();
  EXPECT_EQ(net.words(2)[0], 7U);
  EXPECT_THROW(net.wait(lost), PeerError);
}

TEST(VerbsFailure, ABatchResumesAtTheRequestThatWasRefused) {
  VerbsNetwork net;
  net.endpoint().set_batching(true);
  for (Word i = 0; i < 5; ++i) net.add(i, 1, i, 1);
  fake::refuse(2, ENOMEM, 3);
  net.global_fence();
  EXPECT_THAT(net.words(1).first(5), Each(1));
  EXPECT_EQ(net.endpoint().counters(1).requests, 6U);
}

TEST(VerbsFailure, ASingleRefusedPutIsSentOnce) {
  VerbsNetwork net;
  net.put(1, 0, 1);
  fake::refuse(0, ENOMEM, 2);
  net.put(1, 1, 1);
  EXPECT_EQ(fake::take_log(), "write+inline write+inline");
}

TEST(VerbsFailure, EndingABatchKeepsARefusalForTheWait) {
  VerbsNetwork net;
  net.endpoint().set_batching(true);
  const fabric::Ticket ticket = net.put(1, 0, 1);
  fake::refuse(0, EIO);
  net.endpoint().set_batching(false);
  EXPECT_THAT(error_of_wait(net, ticket), HasSubstr("refused a request: Input/output error"));
}

}  // namespace
}  // namespace farside::testing
