#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <farside/farside.hpp>
#include <thread>

#include "chain/serve/programs.hpp"
#include "support/jobs.hpp"
#include "support/messages.hpp"

namespace farside::testing::served {
namespace {

using chain::Service;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = chain::CallError::Kind;
using WordCall = std::vector<Word>;

constexpr Word kForever = ~Word{0};
constexpr std::size_t kTableBytes = 4096;

chain::Grants table_of(std::size_t size = kTableBytes) {
  return {{"table", std::make_shared<const std::vector<std::byte>>(message_of(0, size))}};
}

template <class Callee>
void expect_slice(Callee& slicer, Word laps, std::size_t at, std::size_t size) {
  const std::vector<std::byte> table = message_of(0, at + size);
  EXPECT_TRUE(std::ranges::equal(slicer.call({laps, at, size}), std::span(table).last(size)))
      << size << " bytes at " << at;
}

/// Each bad call fails in its own way, and is followed by a good one.
template <class Callee>
void expect_bad_calls_fail(Callee& slicer) {
  const std::vector<std::pair<WordCall, Kind>> calls = {
      {{}, Kind::kShortCall},
      {{0, 0}, Kind::kShortCall},
      {{0, 0, 0, 0}, Kind::kOversizedCall},
      {WordCall(1000), Kind::kOversizedCall},
      {{0, kTableBytes - 7, 8}, Kind::kAccessDenied},
      {{0, kForever - 3, 8}, Kind::kAccessDenied},
      {{kForever, 0, 8}, Kind::kStepBudget}};
  for (const auto& [call, kind] : calls) {
    EXPECT_EQ(failure_of(slicer, call), kind) << ::testing::PrintToString(call);
    expect_slice(slicer, 3, kTableBytes - 8, 8);
  }
}

TEST(ChainRunner, BadCallsFailAloneOnAnySchedule) {
  for (const auto seed : {std::optional<Word>(), std::optional<Word>(1), std::optional<Word>(2)}) {
    chain::Runner runner(slow_slicer(), table_of(),
                         {.step_budget = 2000, .adversarial_seed = seed});
    expect_bad_calls_fail(runner);
    EXPECT_EQ(runner.counts().calls, 14);
    EXPECT_EQ(runner.counts().errors, 7);
    EXPECT_GT(runner.counts().requests, 2000);
  }
}

TEST(ChainRunner, ABadAccessNamesTheGrant) {
  chain::Runner runner(slow_slicer(), table_of());
  EXPECT_THAT(thrown<chain::CallError>([&] {
                runner.call({0, kTableBytes, 1});
              }),
              HasSubstr("the grant \"table\""));
}

TEST(ChainRunner, RefusesGrantsThatDoNotFit) {
  std::array<Word, 2> cells{};
  const chain::Grant good("cells", std::span(cells));
  const auto refusal = [](const chain::Grants& grants) {
    return thrown<UsageError>([&] { const chain::Runner runner(accumulator(), grants); });
  };
  EXPECT_THAT(refusal({}), HasSubstr("\"cells\" has no grant"));
  EXPECT_THAT(refusal({good, good}), HasSubstr("more than one"));
  EXPECT_THAT(refusal({good, {"more", std::span(cells)}}), HasSubstr("no memory \"more\""));
  EXPECT_THAT(refusal({{"cells", std::span(std::as_const(cells))}}), HasSubstr("constant"));
  EXPECT_THAT(refusal({{"cells", std::as_writable_bytes(std::span(cells)).subspan(1)}}),
              HasSubstr("multiple of 8"));
  EXPECT_THROW(chain::Program(nullptr), UsageError);
  EXPECT_THROW(chain::Grant("cells", std::shared_ptr<WordCall>()), UsageError);

  chain::Runner(accumulator(), {good}).call({8, 5});
  EXPECT_THAT(cells, ElementsAre(0, 5));
}

TEST(ChainService, SendsRepliesOfEverySizeAfterTheServersBodyHasEnded) {
  constexpr std::size_t kMost = 100'001;
  const chain::ServiceOptions options = {.max_reply_bytes = kMost};
  run_nodes(2, [&](Node& node) {
    if (node.rank() == 0) {
      const Service installed(node, "slicer", slow_slicer(kMost), table_of(2 * kMost), options);
      return;
    }
    Service slicer(node, "slicer", options);
    for (const std::size_t size : {0UL, 1UL, kMost, 9UL, 8192UL, 4096UL})
      expect_slice(slicer, 0, 3, size);
    EXPECT_TRUE(failure_of(slicer, WordCall{0, 0, kMost + 1}));
    expect_slice(slicer, 100'000, 0, 1);
  });
}

TEST(ChainService, BadCallsFailAloneAmongManyThreadsAndNodes) {
  const chain::Program program = slow_slicer();
  run_nodes(3, [&](Node& node) {
    Service slicer(node, "slicer", program, table_of(), {.server = 1, .step_budget = 2000});
    const auto call_often = [&] {
      const std::size_t me = 8 * node.rank() + node.thread_index();
      for (int round = 0; round < scaled(200); ++round) expect_slice(slicer, me, me, round);
    };
    const std::array others = {node.spawn(call_often), node.spawn(call_often)};
    expect_bad_calls_fail(slicer);
  });
}

TEST(ChainService, AnInvalidOpcodeOrNoReplyFailsOnlyThatCall) {
  run_nodes(2, [](Node& node) {
    Service service(node, "obedient", opcode_from_call(), {});
    EXPECT_EQ(failure_of(service, std::vector<char>{0x7f}), Kind::kInvalidOpcode);
    EXPECT_EQ(failure_of(service, std::vector{chain::wqe::Opcode::kNop}), Kind::kNoReply);
    EXPECT_EQ(failure_of(service, std::vector{chain::wqe::Opcode::kSend}), std::nullopt);
  });
}

TEST(ChainService, ACallIsTwoPutsEachWayAndNothingIsReposted) {
  const auto calls = static_cast<Word>(scaled(200));
  run_nodes(2, [&](Node& node) {
    Service slicer(node, "slicer", slow_slicer(), table_of());
    if (node.rank() == 1) {
      for (Word call = 0; call < calls; ++call) expect_slice(slicer, 2, call, 8);
      EXPECT_THAT(thrown<UsageError>([&] { std::ignore = slicer.counts(); }), HasSubstr("server"));
    } else {
      node.await([&] { return node.counters().puts >= 2 * calls; });
      chain::Runner alone(slow_slicer(), table_of());
      for (Word call = 0; call < calls; ++call) alone.call({2, call, 8});
      EXPECT_EQ(slicer.counts(), (chain::Counts{calls, 0, alone.counts().requests}));
    }
    const Counters traffic = node.counters();
    EXPECT_EQ(traffic.puts, 2 * calls + node.rank());  // a caller connects once
    EXPECT_EQ(traffic.gets + traffic.atomics, 2 * node.rank());
  });
}

TEST(ChainService, PostedCallsRunInOrderOnARegionThatTheServiceKeeps) {
  run_nodes(2, [](Node& node) {
    const auto cells = std::make_shared<Region<Word>>(node, "cells", 2);
    Service sums(node, "sums", accumulator(), {{"cells", cells}}, {.depth = 3});
    if (node.rank() == 0) return;
    std::vector<Service::Ticket> tickets(8);
    for (auto& ticket : tickets) ticket = sums.post({8, 10});
    chain::Reply reply;
    for (const std::size_t index : {7, 5, 6}) {
      sums.collect(tickets[index], reply);
      EXPECT_EQ(chain::word_of(reply), 10 * (index + 1));
    }
    EXPECT_EQ(node.read(cells->on(0, 1)), 80);
    const auto refusal = [&](Service::Ticket ticket) {
      return thrown<UsageError>([&] { sums.collect(ticket, reply); });
    };
    EXPECT_THAT(refusal(tickets[4]), HasSubstr("no longer has"));
    EXPECT_THAT(refusal({}), HasSubstr("did not give"));
    node.spawn([&] { EXPECT_THAT(refusal(tickets[7]), HasSubstr("did not give")); }).join();
  });
}

TEST(ChainService, ServesSharedMemoryThatOthersWrite) {
  const std::string name = "served-" + std::to_string(::getpid());
  run_nodes(2, [&](Node& node) {
    chain::Grants grants;
    if (node.rank() == 0) grants.emplace_back("cells", chain::SharedMemory::create(name, 8));
    Service sums(node, "sums", accumulator(), grants);
    if (node.rank() == 0) return;
    chain::SharedMemory::attach(name).bytes()[0] = std::byte{40};
    EXPECT_EQ(chain::word_of(sums.call({0, 2})), 42);
  });
}

/// Node 1 makes a call that never ends. Node 2 is served meanwhile, evicts `victim`, and calls on
/// while the server knows of the failure and has not acknowledged it.
std::vector<std::string> errors_if_killed_mid_call(Rank victim) {
  std::atomic<bool> has_landed = false;
  std::atomic<bool> server_knows = false;
  std::atomic<bool> is_served = false;
  return errors_of(3, [&](Node& node) {
    Service slicer(node, "slicer", slow_slicer(), table_of(), {.step_budget = kForever});
    if (node.rank() == 0) {
      node.await([&] { return !node.failed_ranks().empty(); }, {0});
      server_knows = true;
      node.await([&] { return is_served.load(); }, {0});
      node.acknowledge_failures();
      return;
    }
    if (node.rank() == 1) {
      const Service::Ticket endless = slicer.post({kForever, 0, 1});
      node.global_fence(0);
      has_landed = true;
      chain::Reply reply;
      return slicer.collect(endless, reply);
    }
    node.await([&] { return has_landed.load(); });
    for (Word laps = 0; laps < 10; ++laps) expect_slice(slicer, laps, 0, 8);
    node.evict(victim);
    node.await([&] { return server_knows.load(); }, {0});
    expect_slice(slicer, 100, 1, 8);
    is_served = true;
  });
}

TEST(ChainService, AnEndlessLoopHoldsUpNobodyAndEndsWithItsCaller) {
  EXPECT_THAT(errors_if_killed_mid_call(1), ElementsAre("", HasSubstr("evict"), ""));
}

TEST(ChainService, AServerThatDiesIsAnError) {
  EXPECT_THAT(errors_if_killed_mid_call(0),
              ElementsAre(::testing::_, HasSubstr("rank 0"), HasSubstr("rank 0")));
}

TEST(ChainService, RefusesABadInstallationAndTakesTheNext) {
  run_nodes(1, [](Node& node) {
    const auto refusal = [&](const chain::Grants& grants, const chain::ServiceOptions& options) {
      return thrown<UsageError>(
          [&] { const Service bad(node, "s", slow_slicer(), grants, options); });
    };
    std::array<Word, 1> borrowed{};
    EXPECT_THAT(refusal({{"table", std::span(borrowed)}}, {}), HasSubstr("may outlive"));
    EXPECT_THAT(refusal({}, {}), HasSubstr("no grant"));
    EXPECT_THAT(refusal(table_of(), {.max_call_bytes = 23}), HasSubstr("max_call_bytes of 24"));
    EXPECT_THAT(refusal(table_of(), {.max_reply_bytes = 8}), HasSubstr("max_reply_bytes of 4096"));
    EXPECT_THAT(refusal(table_of(), {.depth = 0}), HasSubstr("a depth from 1"));
    EXPECT_THAT(refusal(table_of(), {.server = 1}), HasSubstr("server"));
    EXPECT_THAT(thrown<UsageError>([&] { const Service bad(node, "s"); }), HasSubstr("a program"));
    Service slicer(node, "s", slow_slicer(), table_of());
    expect_slice(slicer, 1, 2, 3);
  });
}

TEST(ChainRunner, ThreadsTakeTurns) {
  chain::Runner runner(slow_slicer(), table_of());
  const auto slice = [&](std::size_t at) {
    for (int call = 0; call < 200; ++call) expect_slice(runner, 20, at, 100);
  };
  std::thread other(slice, 1);
  slice(2);
  other.join();
  EXPECT_EQ(runner.counts().calls, 400);
}

TEST(ChainCheck, ACheckOfAWholeServiceIsIncomplete) {
  chain::Builder source;
  source.reply({source.argument("x")});
  const chain::Program echo = chain::compile(source);
  for (const bool calls : {false, true}) {
    const CheckReport report = check({}, [&](Node& node) {
      chain::Service service(node, "service", echo, {});
      if (calls && node.rank() == 1) service.call({7});
    });
    EXPECT_EQ(report.verdict, Verdict::kIncomplete);
    EXPECT_THAT(report.cut_short, HasSubstr("test the chain in a Runner"));
  }
}

TEST(ChainService, AnIdleExecutorHidesNoDeadlock) {
  const auto body = [](Node& node) {
    const Service service(node, "slicer", slow_slicer(), table_of());
    Barrier first(node, "first");
    Barrier second(node, "second");
    (node.rank() == 0 ? first : second).arrive_and_wait();
  };
  EXPECT_THAT(errors_of(2, body, {.stall_timeout = std::chrono::milliseconds(50)}),
              ::testing::Contains(HasSubstr("deadlock")));
}

}  // namespace
}  // namespace farside::testing::served
