#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <chrono>
#include <farside/farside.hpp>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "support/jobs.hpp"
#include "support/messages.hpp"

namespace farside::testing::calls {
namespace {

using namespace std::chrono_literals;
using ::testing::_;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Payload = std::vector<std::byte>;
using PayloadView = std::span<const std::byte>;
using Echo = Rpc<Payload(Payload)>;

const RpcOptions kOnRankZero = {.servers = {0}};
constexpr auto kEcho = [](PayloadView request) { return request; };

Deadline in(std::chrono::milliseconds time) { return Deadline::clock::now() + time; }

void await_flag(Node& node, const std::atomic<bool>& flag) {
  node.await([&] { return flag.load(); }, {node.rank()});
}

struct Pair {
  int first;
  int second;
};
struct WhoAmI {};
struct Note {
  Word value;
};

TEST(Rpc, TheTypeOfARequestChoosesItsHandlerOnAnyNode) {
  run_nodes(3, [](Node& node) {
    Word notes = 0;
    {
      Rpc<int(Pair), Rank(WhoAmI), void(Note), std::string(const std::string&),
          double(std::vector<double>)>
          rpc(
              node, "rpc", [&](Pair pair) { return pair.first + pair.second + node.rank(); },
              [](WhoAmI, Rank caller) { return caller; }, [&](Note note) { notes += note.value; },
              [](std::string_view name) { return "hello, " + std::string(name); },
              [](std::span<const double> all) { return std::reduce(all.begin(), all.end()); });
      for (Rank server = 0; server < node.size(); ++server) {
        EXPECT_EQ(rpc.call(server, Pair{1, 2}), 3 + server);
        EXPECT_EQ(rpc.call(server, WhoAmI{}), node.rank());
        EXPECT_EQ(rpc.call(server, "you"), "hello, you");
        EXPECT_EQ(rpc.call(server, std::vector{0.5, 2.0}), 2.5);
        EXPECT_TRUE(rpc.call_until(in(60s), server, Note{1}));
        rpc.post(server, Note{10});
      }
    }
    EXPECT_EQ(notes, 33U) << "the destructor waits for every call, even a forgotten one";
  });
}

TEST(Rpc, CarriesEverySizeBothWaysAcrossTheEndOfItsBuffer) {
  run_nodes(2, [](Node& node) {
    Echo rpc(node, "rpc", kEcho, {.servers = {0}, .buffer_bytes = 512});
    if (node.rank() == 0) return;
    std::mt19937 random(1);
    for (int round = 0; round < scaled(1000); ++round) {
      const Payload request = message_of(round, random() % (round % 3 == 0 ? 700 : 70));
      ASSERT_EQ(rpc.call(0, request), request);
    }
  });
}

TEST(Rpc, OldDataIsNeverTakenForAMessage) {
  run_nodes(2, [](Node& node) {
    int handled = 0;
    const auto count = [&](PayloadView request) { return ++handled, request; };
    Echo rpc(node, "rpc", count, {.buffer_bytes = 512});
    for (int round = 0; round < 60; ++round) {  // every word of these looks like a header
      const Payload request(round % 7 < 2 ? 120 : 0, static_cast<std::byte>(1 + round / 7 % 2));
      ASSERT_EQ(rpc.call(node.rank(), request), request);
    }
    EXPECT_EQ(handled, 60);
  });
}

TEST(Rpc, CarriesManyMegabytes) {
  run_nodes(2, [](Node& node) {
    Echo rpc(node, "rpc", kEcho, kOnRankZero);
    if (node.rank() == 0) return;
    const Payload request = message_of(1, (std::size_t{1} << 17) * scaled(50) + 3);
    EXPECT_TRUE(rpc.call(0, request) == request);
  });
}

TEST(Rpc, ManyThreadsKeepMoreCallsInFlightThanFit) {
  const int calls = scaled(400);
  run_nodes(2, [&](Node& node) {
    std::map<std::size_t, Word> next;  // by connection
    const auto in_order = [&](std::span<const Word> request, Responder<std::vector<Word>> reply) {
      EXPECT_EQ(request[0], next[reply.connection()]++);
      reply.send(request);
    };
    Rpc<std::vector<Word>(std::vector<Word>)> rpc(node, "rpc", in_order,
                                                  {.buffer_bytes = 1024, .max_calls = 20});
    const auto call_often = [&] {
      const auto request = [](int call) { return std::vector<Word>(1 + call % 40, call); };
      std::vector<Future<std::vector<Word>>> replies;
      replies.reserve(calls);
      for (int call = 0; call < calls; ++call) {
        replies.push_back(rpc.post(1 - node.rank(), request(call)));
      }
      for (int call = calls; call-- > 0;) EXPECT_EQ(replies[call].get(), request(call));
    };
    const std::array others = {node.spawn(call_often), node.spawn(call_often)};
    call_often();
  });
}

TEST(Rpc, ACallIsTwoPutsEachWay) {
  run_nodes(2, [](Node& node) {
    Rpc<Word(Word)> rpc(
        node, "rpc", [](Word value) { return value; }, kOnRankZero);
    if (node.rank() == 0) return;
    rpc.call(0, 0);
    const Counters before = node.counters();
    for (Word call = 0; call < 10; ++call) rpc.call(0, call);
    const Counters traffic = node.counters() - before;
    EXPECT_EQ(traffic.puts, 20U);
    EXPECT_EQ(traffic.gets + traffic.atomics, 0U);
    EXPECT_LT(traffic.doorbells, 20U);  // a fabric may send the start of a batch early
  });
}

TEST(Rpc, RepliesMayComeLaterInAnyOrderAndFromAnyThread) {
  run_nodes(2, [](Node& node) {
    std::mutex mutex;
    std::vector<Responder<Word>> waiting;
    const auto keep = [&](Word, Responder<Word> responder) {
      const std::scoped_lock lock(mutex);
      waiting.push_back(std::move(responder));
    };
    Rpc<Word(Word)> rpc(node, "rpc", keep, kOnRankZero);
    if (node.rank() == 0) {
      node.await([&] { return std::scoped_lock(mutex), waiting.size() == 4; });
      EXPECT_EQ(waiting[0].caller(), 1);
      waiting[3].send(3);
      waiting[2].fail("not today");
      waiting[1] = {};
      waiting[0].send(0);
      EXPECT_THAT(thrown<UsageError>([&] { waiting[0].send(0); }), HasSubstr("once"));
      return;
    }
    std::array futures = {rpc.post(0, 0), rpc.post(0, 0), rpc.post(0, 0)};
    EXPECT_FALSE(futures[0].test());
    EXPECT_EQ(rpc.call(0, 0), 3U);
    node.await_write([&] { return futures[0].test(); });
    EXPECT_EQ(futures[0].get(), 0U);
    EXPECT_THAT(thrown<RpcError>([&] { futures[1].get(); }), HasSubstr("without a reply"));
    EXPECT_THAT(thrown<RpcError>([&] { futures[2].get(); }), HasSubstr("not today"));
  });
}

TEST(Rpc, WhatAHandlerThrowsFailsOnlyThatCall) {
  run_nodes(2, [](Node& node) {
    Rpc<Word(Word), void(Note)> rpc(
        node, "rpc", [](Word index) { return std::array<Word, 1>{7}.at(index); },
        [](Note, Responder<void>) { throw std::runtime_error("out of paper"); });
    EXPECT_THAT(thrown<RpcError>([&] { rpc.call(0, 1); }), HasSubstr("rank 0 of \"rpc\" failed"));
    EXPECT_THAT(thrown<RpcError>([&] { rpc.call(0, Note{}); }), HasSubstr("out of paper"));
    EXPECT_EQ(rpc.call(0, 0), 7U);
  });
}

TEST(Rpc, AHandlerMayCallAnotherServer) {
  run_nodes(3, [](Node& node) {
    Rpc<Word(Word)> rpc(node, "rpc", [&](Word value) {
      return node.rank() == 2 ? value : 1 + rpc.call(node.rank() + 1, value);
    });
    if (node.rank() == 0) {
      EXPECT_EQ(rpc.call(0, 40), 42U);
    }
  });
}

TEST(Rpc, ADeadlineEndsAWaitAndLeavesHalfARequestForLater) {
  std::atomic<bool> may_serve = false;
  run_nodes(2, [&](Node& node) {
    std::vector<std::size_t> sizes;
    const auto note_size = [&](PayloadView request) {
      await_flag(node, may_serve);
      sizes.push_back(request.size());
      return request;
    };
    {
      Echo rpc(node, "rpc", note_size, {.servers = {0}, .buffer_bytes = 512, .max_calls = 3});
      if (node.rank() == 1) {
        EXPECT_FALSE(rpc.call_until(in(1ms), 0, message_of(0, 1)));
        Future<Payload> second = rpc.post(0, message_of(0, 2));
        EXPECT_FALSE(second.wait_until(in(1ms)));
        Future<Payload> third = rpc.post_until(in(1ms), 0, message_of(0, 5000));
        EXPECT_FALSE(rpc.post_until(Deadline::min(), 0, message_of(0, 6000)));
        may_serve = true;
        EXPECT_EQ(rpc.call(0, message_of(1, 3000)), message_of(1, 3000));
        EXPECT_EQ(second.get(), message_of(0, 2));
        EXPECT_EQ(third.get(), message_of(0, 5000));
      }
    }
    if (node.rank() == 0) {
      EXPECT_THAT(sizes, ElementsAre(1, 2, 5000, 3000));
    }
  });
}

TEST(Rpc, TwoEventLoopsExchangeLongRequestsWithoutWaiting) {
  run_nodes(2, [](Node& node) {
    Echo rpc(node, "rpc", kEcho, {.serving = Serving::kManual, .buffer_bytes = 512});
    Future<Payload> reply = rpc.post_until(Deadline::min(), 1 - node.rank(), message_of(1, 9000));
    const Region<Word> is_done(node, "done");
    while (reply || is_done.local().load() == 0) {
      node.await_write(
          [&] { return rpc.has_calls() || (reply ? reply.test() : is_done.local().load() == 1); });
      rpc.serve();
      if (!reply || !reply.test()) continue;
      EXPECT_EQ(reply.get(), message_of(1, 9000));
      node.put(is_done.on(1 - node.rank()), 1);
    }
  });
}

TEST(Rpc, AllCallsThatMayBeUnansweredAreHandledWhileTheirCallerWaitsElsewhere) {
  run_nodes(2, [](Node& node) {
    const Region<Word> handled(node, "handled");
    Rpc<void(Word)> rpc(node, "rpc", [&](Word number) { node.put(handled.on(1), number); },
                        {.servers = {0}, .buffer_bytes = 512, .max_calls = 12});
    if (node.rank() == 0) return;
    for (Word number = 1; number <= 12; ++number) rpc.post(0, number);
    node.await_write([&] { return handled.local().load() == 12; });
  });
}

TEST(Rpc, AHandlerThatLosesItsResponderOrThrowsAnythingStillAnswers) {
  run_nodes(1, [](Node& node) {
    const auto swallow = [](Note, Responder<void> responder) {
      thrown<std::logic_error>([&] {
        const Responder<void> own = std::move(responder);
        throw std::logic_error("swallowed");
      });
    };
    // NOLINTNEXTLINE(*-exception-baseclass)
    auto throw_number = [number = std::make_unique<int>(42)](Word) { throw int{*number}; };
    Rpc<void(Note), void(Word)> rpc(node, "rpc", swallow, std::move(throw_number));
    EXPECT_THAT(thrown<RpcError>([&] { rpc.call(0, Note{}); }), HasSubstr("without a reply"));
    EXPECT_THAT(thrown<RpcError>([&] { rpc.call(0, 1); }), HasSubstr("no std::exception"));
  });
}

static_assert(detail::takes_whole<void (*)(long), int>());
static_assert(!detail::takes_whole<void (*)(int), long>());
static_assert(!detail::takes_whole<void (*)(int, Rank), double>());

TEST(Rpc, APostWaitsWhileTooManyCallsAreUnanswered) {
  run_nodes(1, [](Node& node) {
    const auto negate = [](int value) { return -value; };
    Rpc<int(int)> rpc(node, "rpc", negate, {.serving = Serving::kManual, .max_calls = 2});
    std::array futures = {rpc.post(0, 1), rpc.post(0, 2)};
    EXPECT_FALSE(rpc.post_until(in(1ms), 0, 3));
    for (std::size_t served = 0; served < 1; served += rpc.serve()) {
      node.await_write([&] { return rpc.has_calls(); });
    }
    EXPECT_TRUE(rpc.post_until(in(60s), 0, 4));
    EXPECT_EQ(futures[0].get(), -1);
  });
}

TEST(Rpc, RequestsBehindRepliesThatNobodyTakesAreStillHandled) {
  run_nodes(2, [](Node& node) {
    int handled = 0;
    {
      Rpc<Payload(int)> rpc(node, "rpc", [&](int) { return ++handled, Payload(2000); },
                            {.buffer_bytes = 512});
      for (int call = 0; call < 4; ++call) rpc.post(1 - node.rank(), call);
    }
    EXPECT_EQ(handled, 4);
  });
}

TEST(Rpc, ADaemonServesAfterItsNodesBodyHasEndedAndItsNameIsFree) {
  run_nodes(2, [](Node& node) {
    for (int round = 0; round < 3; ++round) {
      Echo rpc(node, "rpc", kEcho, {.servers = {0}, .serving = Serving::kDaemon});
      if (node.rank() == 0) continue;
      std::this_thread::sleep_for(2ms);
      EXPECT_EQ(rpc.call(0, message_of(round, 9)), message_of(round, 9));
    }
  });
}

TEST(Rpc, AManualServerThatEndsSendsItsRepliesAndFailsTheOtherCalls) {
  std::atomic<bool> has_ended = false;
  run_nodes(3, [&](Node& node) {
    {
      Echo rpc(node, "rpc", kEcho,
               {.servers = {0}, .serving = Serving::kManual, .buffer_bytes = 512});
      const auto failure = [&](std::size_t size) {
        return thrown<RpcError>([&] { rpc.call(0, Payload(size)); });
      };
      if (node.rank() == 0) {
        while (rpc.serve() == 0) node.await_write([&] { return rpc.has_calls(); });
        node.spawn([&] {
              EXPECT_THAT(thrown<UsageError>([&] { rpc.serve(); }), HasSubstr("another thread"));
            })
            .join();
      } else if (node.rank() == 1) {
        EXPECT_EQ(rpc.call(0, message_of(1, 5000)), message_of(1, 5000));
        EXPECT_THAT(failure(5000), HasSubstr("destroyed"));
      } else {
        await_flag(node, has_ended);
        EXPECT_THAT(failure(1), HasSubstr("destroyed"));
      }
    }
    if (node.rank() == 0) has_ended = true;
  });
}

TEST(Rpc, AnExceptionThatUnwindsAServerFailsItsCallsAndWaitsForNobody) {
  std::atomic<bool> has_ended = false;
  run_nodes(2, [&](Node& node) {
    try {
      Echo rpc(node, "rpc", kEcho, kOnRankZero);
      if (node.rank() == 0) throw std::logic_error("gone");
      await_flag(node, has_ended);
      EXPECT_THAT(thrown<RpcError>([&] { rpc.call(0, {}); }), HasSubstr("destroyed"));
    } catch (const std::logic_error&) {
      has_ended = true;
    }
  });
}

TEST(Rpc, AServerThatEndsWhileItsClientWaitsElsewhereIsADeadlock) {
  const auto body = [](Node& node) {
    Barrier barrier(node, "barrier");
    std::optional<Echo> rpc;
    rpc.emplace(node, "rpc", kEcho, kOnRankZero);
    if (node.rank() == 0) rpc.reset();
    barrier.arrive_and_wait();
  };
  EXPECT_THAT(errors_of(2, body, {.stall_timeout = 50ms}),
              ::testing::Contains(HasSubstr("deadlock")));
}

TEST(Rpc, RefusesMisuse) {
  run_nodes(2, [](Node& node) {
    const auto refusal = [&](const RpcOptions& options) {
      return thrown<UsageError>([&] { const Echo bad(node, "bad", kEcho, options); });
    };
    EXPECT_THAT(refusal({.buffer_bytes = 256}), HasSubstr("from 512"));
    EXPECT_THAT(refusal({.buffer_bytes = 1000}), HasSubstr("power of two"));
    EXPECT_THAT(refusal({.max_calls = 0}), HasSubstr("max_calls"));
    EXPECT_THAT(refusal({.servers = {2}}), HasSubstr("takes no part"));
    EXPECT_THAT(thrown<UsageError>([&] { const Echo bad(node, "bad", RpcOptions{}); }),
                HasSubstr("no handlers"));
    EXPECT_THAT(thrown<UsageError>([&] {
                  if (node.rank() == 0) const Echo ours(node, "mixed", kEcho, kOnRankZero);
                  const Rpc<Word(Note)> theirs(node, "mixed", kOnRankZero);
                }),
                HasSubstr("Note"));

    Future<Payload> orphan;
    EXPECT_THAT(thrown<UsageError>([&] { orphan.get(); }), HasSubstr("empty"));
    {
      Echo rpc(node, "rpc", kEcho, kOnRankZero);
      EXPECT_THAT(thrown<RangeError>([&] { rpc.call(1, {}); }), HasSubstr("no server"));
      EXPECT_THAT(thrown<RangeError>([&] { rpc.call(-1, {}); }), HasSubstr("no server"));
      EXPECT_THAT(thrown<UsageError>([&] { rpc.serve(); }), HasSubstr("kManual"));
      orphan = rpc.post(0, {});
      node.spawn([&] {
            EXPECT_THAT(thrown<UsageError>([&] { orphan.get(); }), HasSubstr("another thread"));
          })
          .join();
    }
    EXPECT_THAT(thrown<UsageError>([&] { orphan.get(); }), HasSubstr("destroyed"));
  });
}

/// Node 1's call is being handled when node 2 evicts `victim`. Then node 2 calls.
std::vector<std::string> errors_if_evicted_in_a_call(Rank victim) {
  std::atomic<bool> is_under_way = false;
  return errors_of(3, [&](Node& node) {
    const auto await_failure = [&] {
      node.await([&] { return !node.failed_ranks().empty(); }, {node.rank()});
    };
    const auto echo_late = [&](PayloadView request) {
      is_under_way = true;
      await_failure();
      return request;
    };
    Echo rpc(node, "rpc", echo_late, kOnRankZero);
    if (node.rank() == 1) return void(rpc.call(0, message_of(1, 20)));
    await_flag(node, is_under_way);
    if (node.rank() == 2) {
      node.evict(victim);
      EXPECT_EQ(rpc.call(0, message_of(2, 20)), message_of(2, 20));
    }
    await_failure();
    node.acknowledge_failures();
  });
}

TEST(Rpc, ACallerThatFailsGetsAPeerErrorAndHoldsUpNobody) {
  EXPECT_THAT(errors_if_evicted_in_a_call(1), ElementsAre("", HasSubstr("rank 1 failed"), ""));
}

TEST(Rpc, AServerThatFailsIsAPeerError) {
  EXPECT_THAT(errors_if_evicted_in_a_call(0),
              ElementsAre(_, HasSubstr("rank 0 failed"), HasSubstr("rank 0 failed")));
}

std::size_t allocated_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(Rpc, HalfARequestOfAFailedCallerIsFreedAndNeverHandled) {
  const Payload request(std::size_t{32} << 20);
  std::atomic<bool> has_begun = false;
  const auto body = [&](Node& node) {
    Echo rpc(node, "rpc", kEcho, {.servers = {0}, .serving = Serving::kManual});
    if (node.rank() == 1) return void(rpc.call(0, request));
    const std::size_t before = allocated_bytes();
    const auto serve_all = [&] {
      while (rpc.has_calls()) EXPECT_EQ(rpc.serve(), 0U);
    };
    while (node.counters(1).puts == 0) {  // until it has returned some room
      node.await_write([&] { return rpc.has_calls(); });
      rpc.serve();
    }
    has_begun = true;
    node.evict(1);
    serve_all();
    EXPECT_LT(allocated_bytes(), before + request.size() / 2);
  };
  EXPECT_THAT(errors_of(2, body), ElementsAre("", HasSubstr("evict")));
  EXPECT_TRUE(has_begun);
}

TEST(RpcMemory, AServerHoldsAFewLongMessagesHoweverManyCallersSendThem) {
  constexpr int kCallers = 12;
  const Payload request(std::size_t{8} << 20);
  std::size_t before = 0;
  std::size_t most = 0;
  run_nodes(2, [&](Node& node) {
    const auto weigh = [&](PayloadView) { most = std::max(most, allocated_bytes()); };
    Rpc<void(Payload)> rpc(node, "rpc", weigh, kOnRankZero);
    if (node.rank() == 0) return;
    before = allocated_bytes();
    std::vector<Thread> callers;
    callers.reserve(kCallers);
    for (int caller = 0; caller < kCallers; ++caller) {
      callers.push_back(node.spawn([&] { rpc.call(0, request); }));
    }
  });
  EXPECT_LE(most, before + kCallers / 2 * request.size());
}

TEST(RpcMemory, AtTheLimitLongCallsWaitAndShortOnesPass) {
  constexpr std::size_t kLong = std::size_t{129} << 20;
  const Payload reply(kLong);
  std::atomic<int> handled = 0;
  run_nodes(2, [&](Node& node) {
    Rpc<Payload(Note), Word(Word)> rpc(
        node, "rpc", [&](Note) { return ++handled, PayloadView(reply); },
        [](Word value) { return value; }, kOnRankZero);
    if (node.rank() == 0) return;
    std::atomic<int> posted = 0;
    std::atomic<bool> may_end = false;
    const auto linger = [&] {
      rpc.post(0, Note{});
      node.global_fence(0);
      ++posted;
      await_flag(node, may_end);
    };
    const std::array others = {node.spawn(linger), node.spawn(linger), node.spawn(linger)};
    node.await([&] { return posted == 3 && handled >= 2; });
    for (Word call = 0; call < 10; ++call) EXPECT_EQ(rpc.call(0, call), call);
    std::this_thread::sleep_for(250ms);  // past the time in which slow callers stop counting
    EXPECT_EQ(handled, 2);
    may_end = true;
  });
  EXPECT_EQ(handled, 3);
}

TEST(RpcMemory, CallersThatLeaveLongRepliesWaitingHoldUpNobodyForLong) {
  run_nodes(2, [](Node& node) {
    Rpc<Payload(std::size_t)> rpc(
        node, "rpc", [](std::size_t size) { return Payload(size); }, kOnRankZero);
    if (node.rank() == 0) return;
    constexpr std::size_t kLong = std::size_t{9} << 20;
    std::atomic<int> posted = 0;
    std::atomic<bool> is_served = false;
    const auto linger = [&] {
      Future<Payload> reply = rpc.post(0, kLong);
      ++posted;
      await_flag(node, is_served);
      EXPECT_EQ(reply.get().size(), kLong);
    };
    const std::array others = {node.spawn(linger), node.spawn(linger), node.spawn(linger)};
    node.await([&] { return posted == 3; });
    for (int call = 0; call < 3; ++call) EXPECT_EQ(rpc.call(0, 1).size(), 1U);
    is_served = true;
  });
}

}  // namespace
}  // namespace farside::testing::calls
