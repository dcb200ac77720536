#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <thread>

#include "fabric/ofi/engine.hpp"
#include "fabric/ofi/network.hpp"
#include "fabric/ofi/ofi.hpp"
#include "farside/objects/barrier.hpp"
#include "support/command.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

constexpr fabric::Atomic kAddOne = {fabric::Atomic::Kind::kFetchAdd, 1, 0};

struct OfiTraffic : ::testing::Test, OfiNetwork {};

TEST_F(OfiTraffic, ATransferFarBeyondTheLimitInFlightArrivesAtAnySkew) {
  constexpr std::size_t kSize = OfiNode::kWords * sizeof(Word) - 21;
  std::iota(a.words().begin(), a.words().end(), Word{0x0102'0304'0506'0708});
  fabric::Target far = b.target();
  far.address += 5;
  a.endpoint->put(far, a.place() + 3, kSize);
  a.global_fence();
  c.wait(c.endpoint->get(c.place() + 2, far, kSize));
  EXPECT_EQ(std::memcmp(c.place().address + 2, a.place().address + 3, kSize), 0);
  EXPECT_EQ(b.words().back(), 0U);
}

TEST_F(OfiTraffic, NoWordTearsWhereAPutIsCutIntoMessages) {
  constexpr std::size_t kSize = 200'000;
  std::jthread writer([&](const std::stop_token& stop) {
    fabric::Target far = b.target();
    far.address += 3;
    for (unsigned char fill = 0; !stop.stop_requested(); ++fill) {
      a.endpoint->put_value(far, std::vector(kSize, fill).data(), kSize);
    }
  });
  ASSERT_TRUE(comes_true([&] { return b.load(1) != 0; }));
  std::vector<Word> seen(kSize / sizeof(Word) - 1);
  for (int round = 0; round < 50; ++round) {
    c.endpoint->read(seen.data(), b.target(1), seen.size() * sizeof(Word));
    ASSERT_TRUE(std::ranges::all_of(seen, [](Word word) { return word == std::rotl(word, 8); }));
  }
}

TEST_F(OfiTraffic, NoLocalWordIsWrittenInTwoPartsWhereAGetIsCut) {
  using fabric::ofi::Header, fabric::ofi::Record;
  base::Poller poller;
  const fabric::ofi::SegmentTable segments;
  fabric::ofi::Session session(1, poller, segments);
  std::byte* to = a.place().address + 4;
  const auto writer = std::make_shared<fabric::WordWriter>(std::span(to, 16));
  session.get(to, b.target(0), 8, writer);
  session.get(to + 8, b.target(1), 8, writer);
  const struct {
    Header header = {};
    Record record = {Record::Kind::kReply, 0, 8, 0};
    Word payload = ~Word{0};
  } reply;
  session.receive(std::as_bytes(std::span(&reply, 1)));
  EXPECT_EQ(a.load(1), 0U);
  session.receive(std::as_bytes(std::span(&reply, 1)));
  EXPECT_EQ(a.load(1), ~Word{0});
}

TEST_F(OfiTraffic, WhatIsHeldLandsThoughNeitherNodeCallsAgain) {
  for (Word n = 1; n <= 100; ++n) a.endpoint->put_word(b.target(), n);
  EXPECT_TRUE(comes_true([&] { return b.load(0) == 100; }));
}

TEST_F(OfiTraffic, APeerIsStillServedAfterALongExchangeAndAPause) {
  Word seen = 0;
  for (const OfiNode* next : {&b, &c}) {
    for (int round = 0; round < 300; ++round) a.endpoint->read(&seen, b.target(), sizeof seen);
    a.endpoint->read(&seen, next->target(), sizeof seen);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    b.endpoint->put_word(a.target(), next->rank());
    EXPECT_TRUE(comes_true([&] { return a.load(0) == static_cast<Word>(next->rank()); }));
  }
}

TEST_F(OfiTraffic, AStreamOfSmallPutsSharesMessagesAndKeepsItsOrder) {
  constexpr Word kPuts = 50'000;
  for (Word n = 1; n <= kPuts; ++n) {
    a.endpoint->put_word(b.target(n), n);
    a.endpoint->put_word(b.target(0), n);
    const Word head = b.load(0);
    if (head != 0 && b.load(head) != head) FAIL() << "a head overtook its payload";
  }
  a.global_fence();
  EXPECT_EQ(b.load(0), kPuts);
  EXPECT_LT(a.endpoint->counters(1).doorbells, kPuts);
  EXPECT_EQ(a.endpoint->counters(2).connections, 0U);
}

TEST_F(OfiTraffic, APutAfterARemoteFenceSendsWhatAnEarlierGetFetched) {
  b.words()[0] = 7;
  a.endpoint->get(a.place(), b.target(0), sizeof(Word));
  a.endpoint->remote_fence(1);
  a.endpoint->put(b.target(1), a.place(), sizeof(Word));
  a.global_fence();
  EXPECT_EQ(b.load(1), 7U);
  EXPECT_TRUE(a.endpoint->quiet());
}

TEST_F(OfiTraffic, ConnectRequestsThatCrossMakeOneConnection) {
  a.drops_requests = b.drops_requests = true;
  const fabric::Ticket from_a = a.endpoint->atomic(a.place(1), b.target(), kAddOne);
  const fabric::Ticket from_b = b.endpoint->atomic(b.place(1), a.target(), kAddOne);
  b.fabric->answer(0, a.connect_request);
  a.fabric->answer(1, b.connect_request);
  a.wait(from_a);
  b.wait(from_b);
  EXPECT_EQ(a.load(0) + b.load(0), 2U);
}

TEST_F(OfiTraffic, APeerThatAlwaysHasARequestStarvesNoOther) {
  using fabric::ofi::Engine;
  Engine engine(b, {});  // answers in b's place, and no thread drives it
  const std::scoped_lock lock(engine);
  const auto* words =
      reinterpret_cast<Word*>(engine.segments().find(engine.segments().add(16), 0, 16));
  const auto put = [&](OfiNode& from, std::size_t word, Word value) {
    from.endpoint->put_word(b.target(word), value);
    from.endpoint->send_held();
  };
  for (OfiNode* node : {&c, &a}) {
    node->drops_requests = true;
    put(*node, 0, 10 + node->rank());
    engine.on_connect_request(node->rank(), node->connect_request);
    ASSERT_TRUE(comes_true([&] { return engine.poll(), words[0] == Word{10} + node->rank(); }));
  }
  put(c, 1, 7);
  for (Word n = 1; n < fabric::ofi::kMostUnacknowledged / 2 && words[1] == 0; ++n) {
    put(a, 0, n);
    engine.poll();
  }
  EXPECT_EQ(words[1], 7U);
}

TEST(OfiBarriers, InARowAwaitNoAcknowledgementButStillFenceOtherWork) {
  constexpr Word kRounds = 50;
  const Body body = [&](Node& node) {
    Barrier barrier(node, "barrier");
    Region<Word> data(node, "data");
    barrier.arrive_and_wait();
    const Counters before = node.counters();
    for (Word round = 0; round < kRounds; ++round) barrier.arrive_and_wait();
    EXPECT_EQ((node.counters() - before).completions, 0U);

    // Node 0 writes to node 1, and node 2 must see it there.
    for (Word round = 1; round <= kRounds; ++round) {
      if (node.rank() == 0) node.put(data.on(1), round);
      barrier.arrive_and_wait();
      EXPECT_EQ(node.read(data.on(1)), round);
      barrier.arrive_and_wait();
    }
  };
  run_nodes(3, body, {.fabric = "ofi"});
}

}  // namespace
}  // namespace farside::testing
