// A bad rank, index, address or size is refused before anything is posted.

#include <array>
#include <limits>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max();

/// Runs `misuse` on two nodes with a region of 4 words, then checks that it posted nothing and
/// that the connection still works.
void expect_harmless(const std::function<void(Node&, const Region<Word>&)>& misuse) {
  run_nodes(2, [&](Node& node) {
    const Region<Word> table(node, "table", 4);
    misuse(node, table);
    EXPECT_EQ(node.counters().operations(), 0U);
    EXPECT_EQ(node.fetch_add(table.on(next_rank(node)), 1), 0U);
  });
}

TEST(BadAccess, Rank) {
  expect_harmless([](Node& node, const Region<Word>& table) {
    for (const Rank rank : {-1, 2, 70'000}) {
      const std::string name = "rank " + std::to_string(rank);
      EXPECT_TRUE(refuses([&] { (void)table.on(rank); }, {name, "table", "use ranks 0-1"}));
      EXPECT_TRUE(refuses([&] { node.remote_fence(rank); }, {name, "0 to 1"}));
      EXPECT_TRUE(refuses([&] { node.global_fence(rank); }, {name, "bad_access_test.cpp"}));
      EXPECT_TRUE(refuses([&] { node.flush(rank); }, {name}));
      EXPECT_TRUE(refuses([&] { (void)node.counters(rank); }, {name}));
      EXPECT_TRUE(refuses([&] { node.await([] { return false; }, {rank}); }, {name}));
    }
  });
}

TEST(BadAccess, IndexOrRange) {
  expect_harmless([](Node& node, const Region<Word>& table) {
    EXPECT_TRUE(refuses([&] { (void)table.local(7); }, {"table", "7", "4"}));
    EXPECT_TRUE(refuses([&] { (void)table.on(1, 4); }, {"table", "4"}));
    EXPECT_TRUE(refuses([&] { (void)table.on(1, kHuge); }, {"table"}));
    const Region<Word> empty(node, "empty", 0);
    EXPECT_TRUE(refuses([&] { (void)empty.on(1); }, {"empty", "0"}));
    EXPECT_TRUE(refuses([&] { (void)table.span_on(1).subspan(2, kHuge); }, {"4"}));
    EXPECT_TRUE(refuses([&] { (void)table.local_span()[4]; }, {"4"}));
    std::array<Word, 5> five{};
    EXPECT_TRUE(refuses([&] { node.put(table.span_on(1), five); }, {"5", "4"}));
    EXPECT_TRUE(refuses([&] { table.local_span().load(five); }, {"5", "4"}));
    const Buffer<Word> three(node, 3);
    EXPECT_TRUE(refuses([&] { node.get(three.local_span(), table.span_on(1)); }, {"3", "4"}));
  });
}

TEST(BadAccess, Alignment) {
  expect_harmless([](Node& node, const Region<Word>& table) {
    const auto odd = Remote<Word>::unpack(table.on(1).pack() + 4);
    EXPECT_TRUE(refuses([&] { node.put(odd, 1); }, {"align", "8"}));
    EXPECT_TRUE(refuses([&] { node.read(odd); }, {"align"}));
    EXPECT_TRUE(refuses([&] { node.get(table.local(), odd); }, {"align"}));
    EXPECT_TRUE(refuses([&] { node.fetch_add(odd, 1); }, {"align"}));
    EXPECT_TRUE(refuses([&] { node.compare_swap(table.local(), odd, 0, 1); }, {"align"}));
    const LocalSpan<std::byte> bytes = table.local_span().bytes();
    EXPECT_TRUE(refuses([&] { (void)bytes.subspan(1, 8).as<Word>(); }, {"align"}));
    EXPECT_TRUE(refuses([&] { (void)table.span_on(1).bytes().subspan(0, 9).as<Word>(); }, {"9"}));
  });
}

TEST(BadAccess, Null) {
  expect_harmless([](Node& node, const Region<Word>& table) {
    EXPECT_TRUE(refuses([&] { node.put(Remote<Word>(), 1); }, {"null", "take one from"}));
    EXPECT_TRUE(refuses([&] { node.read(Remote<char>()); }, {"null", "take one from"}));
    EXPECT_TRUE(refuses([&] { node.fetch_add(Remote<Word>(), 1); }, {"null", "take one from"}));
    EXPECT_TRUE(refuses([&] { node.put(table.on(1), Local<Word>()); }, {"null", "take one from"}));
    EXPECT_TRUE(refuses([&] { node.get(Local<Word>(), table.on(1)); }, {"null", "take one from"}));
    EXPECT_TRUE(
        refuses([&] { node.fetch_add(Local<Word>(), table.on(1), 1); }, {"null", "take one from"}));
    EXPECT_TRUE(refuses([] { (void)Local<Word>().load(); }, {"null", "take one from"}));
    EXPECT_TRUE(refuses([] { Local<Word>().store(1); }, {"null", "take one from"}));
    EXPECT_TRUE(refuses([] { Local<Word>().fetch_add(1); }, {"null", "take one from"}));
  });
}

TEST(BadAccess, AnAddressOutsideAllNetworkMemory) {
  expect_harmless([](Node& node, const Region<Word>& table) {
    for (const int bit : {20, 40, 62}) {  // in the offset, the chunk and the rank
      const auto wild = Remote<Word>::unpack(table.on(1).pack() | Word{1} << bit);
      EXPECT_TRUE(refuses([&] { node.put(wild, 1); }, {"bad_access_test.cpp"}));
    }
  });
}

TEST(BadAccess, TooMuchMemory) {
  expect_harmless([](Node& node, const Region<Word>&) {
    const auto region = [&](std::size_t count) {
      return [&node, count] { const Region<Word> big(node, "big", count, {{node.rank()}}); };
    };
    EXPECT_TRUE(refuses<ResourceError>(region(limits::kMaxRegionBytes / 8), {"big", "TiB"}));
    EXPECT_TRUE(refuses<Error>(region(kHuge / 4), {"too much", "at most 2 TiB"}));
    EXPECT_TRUE(refuses<Error>([&] { const Buffer<Word> big(node, kHuge / 8 + 2); }, {"TiB"}));
    region(1)();
  });
}

}  // namespace
}  // namespace farside::testing
