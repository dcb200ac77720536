// Puts and gets of values, members and spans.

#include <array>
#include <future>
#include <numeric>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

struct Record {
  Word key;
  std::uint32_t small;
  std::uint32_t neighbour;
  std::array<double, 5> values;

  friend bool operator==(const Record&, const Record&) = default;
};

TEST(Transfer, PutsAndGetsReachEveryNodeAndItself) {
  run_nodes(3, [](Node& node) {
    const Region<Word> inbox(node, "inbox", 3);
    const Buffer<Word> got(node);
    CoreBarrier barrier(node);
    const auto me = static_cast<Word>(node.rank());
    for (Rank peer = 0; peer < 3; ++peer)
      node.put(inbox.on(peer, me), 10 * me + static_cast<Word>(peer) + 1);
    barrier.sync();
    for (Word from = 0; from < 3; ++from) {
      EXPECT_EQ(inbox.local(from).load(), 10 * from + me + 1);
      node.wait(node.get(got.local(), inbox.on(static_cast<Rank>(from), 2)));
      EXPECT_EQ(got.local().load(), 21 + from);
      EXPECT_EQ(node.read(inbox.on(static_cast<Rank>(from), 1)), 11 + from);
    }
  });
}

TEST(Transfer, AMemberChangesOnlyItsOwnBytes) {
  run_nodes(2, [](Node& node) {
    const Region<Record> records(node, "records", 2);
    CoreBarrier barrier(node);
    Record record{1, 2, 3, {0.5, 1.5, 2.5, 3.5, 4.5}};
    const Remote<Record> far = records.on(next_rank(node), 1);
    node.put(far, record);
    node.put(far.member(&Record::small), record.small = 7);
    EXPECT_EQ(node.read(far), record);
    EXPECT_EQ(node.read(far.member(&Record::neighbour)), 3U);
    barrier.sync();
    records.local(1).member(&Record::neighbour).store(record.neighbour = 9);
    EXPECT_EQ(records.local(1).load(), record);
    EXPECT_EQ(records.local(0).load(), Record{});
  });
}

TEST(Transfer, APutOfValuesCopiesThemAtOnce) {
  run_nodes(2, [](Node& node) {
    constexpr std::size_t kWords = 5000;  // too long to travel inside a request
    const Region<Word> data(node, "data", kWords);
    CoreBarrier barrier(node);
    std::vector<Word> values(kWords, 7);
    node.put(data.span_on(next_rank(node)), values);
    std::fill(values.begin(), values.end(), 8);
    barrier.sync();
    EXPECT_TRUE(all_equal(data.local_span(), Word{7}));
  });
}

TEST(Transfer, ByteRangesOfAnyLengthAndAlignmentAreExact) {
  run_nodes(2, [](Node& node) {
    constexpr std::size_t kRoom = 70'016;
    const Region<std::uint8_t> far(node, "far", kRoom, {.hosts = {1}});
    if (node.rank() != 0) return;
    const Buffer<std::uint8_t> source(node, kRoom);
    const Buffer<std::uint8_t> copy(node, kRoom);
    const std::span<std::uint8_t> bytes = source.local_span().view();
    std::iota(bytes.begin(), bytes.end(), std::uint8_t{1});
    std::vector<std::uint8_t> expected(kRoom);
    std::vector<std::uint8_t> seen(kRoom);
    std::size_t step = 0;
    for (const std::size_t size : {0U, 1U, 7U, 8U, 9U, 63U, 65U, 257U, 1025U, 4097U, 70'001U}) {
      const std::size_t from = ++step % 8;
      const std::size_t to = step * 3 % 8;
      const RemoteSpan<std::uint8_t> target = far.span_on(1).subspan(to, size);
      node.put(target, source.local_span().subspan(from, size));
      std::copy_n(&bytes[from], size, &expected[to]);
      node.read(seen, far.span_on(1));
      EXPECT_TRUE(seen == expected) << size;
      node.wait(node.get(copy.local_span().subspan(from, size), target));
      EXPECT_TRUE(std::equal(&bytes[from], &bytes[from + size], &copy.local_span().view()[from]));
    }
  });
}

TEST(Transfer, SpansCopyAndChangeType) {
  run_nodes(1, [](Node& node) {
    const Region<Word> words(node, "words", 4);
    words.local_span().subspan(1, 3).store(std::array<Word, 2>{5, 6});
    node.put(words.span_on(0).bytes().subspan(24, 8).as<Word>()[0], 7);
    node.global_fence();
    std::array<Word, 4> seen{};
    words.local_span().bytes().as<Word>().load(seen);
    EXPECT_EQ(seen, (std::array<Word, 4>{0, 5, 6, 7}));
  });
}

TEST(Transfer, FarMorePutsThanAQueueHoldsNeedNoWait) {
  run_nodes(2, [](Node& node) {
    constexpr Word kPuts = 3000;
    const Region<Word> data(node, "data", kPuts);
    const Batch batch(node);  // a full queue and an await both send what a batch holds
    for (Word i = 0; i < kPuts; ++i) node.put(data.on(next_rank(node), i), i + 1);
    await_value(node, data.local(kPuts - 1), kPuts);
    for (Word i = 0; i < kPuts; ++i) ASSERT_EQ(data.local(i).load(), i + 1);
  });
}

TEST(Transfer, ABatchGoesWhenTheOutermostEnds) {
  run_nodes(1, [](Node& node) {
    const Region<Word> data(node, "data", 2);
    {
      const Batch outer(node);
      {
        const Batch inner(node);
        node.put(data.on(0, 0), 1);
      }
      node.put(data.on(0, 1), 2);
    }
    node.spawn([&] { await_value(node, data.local(1), 2); }).join();
    EXPECT_EQ(data.local(0).load(), 1U);
  });
}

TEST(Transfer, ABatchGoesWhileItsThreadIsBlockedOutsideTheLibrary) {
  std::promise<void> arrived;
  run_nodes(2, [&](Node& node) {
    const Region<Word> flag(node, "flag");
    if (node.rank() == 0) {
      const Batch batch(node);
      node.put(flag.on(1), 1);
      EXPECT_EQ(arrived.get_future().wait_for(std::chrono::seconds(60)), std::future_status::ready);
    } else {
      node.await([&] { return flag.local().load() == 1; });
      arrived.set_value();
    }
  });
}

TEST(Transfer, APointerInDataMeansTheSameOnEveryNode) {
  struct ListEntry {
    Word value;
    Remote<ListEntry> next;
  };
  run_nodes(3, [](Node& node) {
    const Buffer<Word> padding(node,
                               100 * static_cast<Word>(node.rank()) + 1);  // so that offsets differ
    const Region<ListEntry> links(node, "links", 2);
    CoreBarrier barrier(node);
    const Remote<ListEntry> next =
        node.rank() < 2 ? links.on(node.rank() + 1, 1) : Remote<ListEntry>();
    links.local(1).store({static_cast<Word>(node.rank()) + 1, next});
    barrier.sync();
    Word digits = 0;
    for (Remote<ListEntry> at = links.on(0, 1); at; at = node.read(at.member(&ListEntry::next))) {
      EXPECT_EQ(Remote<ListEntry>::unpack(at.pack()), links.on(at.rank(), 1));
      digits = 10 * digits + node.read(at).value;
    }
    EXPECT_EQ(digits, 123U);
  });
}

TEST(Transfer, CountersAddUpEveryThreadByPeer) {
  run_nodes(2, [](Node& node) {
    const Region<Word> data(node, "data", 8);
    const Rank peer = next_rank(node);
    const Counters before = node.counters(peer);
    node.put(data.span_on(peer), std::array<Word, 3>{});
    node.read(data.on(peer));
    node.spawn([&] { node.fetch_add(data.on(peer, 7), 1); }).join();
    node.put(data.on(node.rank(), 6), 1);
    const Counters traffic = node.counters(peer) - before;
    EXPECT_EQ((std::array{traffic.puts, traffic.gets, traffic.atomics}),
              (std::array<Word, 3>{1, 1, 1}));
    EXPECT_EQ(traffic.bytes_put, 24U);
    EXPECT_EQ(traffic.bytes_got, 8U);
    EXPECT_EQ(node.counters().operations(), 4U);
  });
}

}  // namespace
}  // namespace farside::testing
