#include "farside/objects/group.hpp"

#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

TEST(CheckedGroup, BroadcastsFromEveryRootInPieces) {
  for (const Rank nodes : {1, 2, 3, 7}) {
    verify(nodes, [](Node& node) {
      Group group(node, "group", {.piece_bytes = 16});
      for (Rank root = 0; root < node.size(); ++root) {
        const Word me = node.rank();
        std::array<Word, 3> data = {me, me + 10, me + 20};
        group.broadcast(std::span(data), root);
        const Word theirs = root;
        expect(data == std::array{theirs, theirs + 10, theirs + 20});
      }
    });
  }
}

/// The ranks from the first up to, but not including, the second.
using RankRange = std::array<std::uint32_t, 2>;

/// Associative but not commutative: it joins runs of ranks that touch.
RankRange join(const RankRange& lower, const RankRange& higher) {
  return lower[1] == higher[0] ? RankRange{lower[0], higher[1]} : RankRange{};
}

TEST(CheckedGroup, ReducesInTheOrderOfRanks) {
  for (const Rank nodes : {1, 2, 4, 5, 7, 16}) {
    verify(nodes, [](Node& node) {
      Group group(node, "group", {.piece_bytes = 8});
      const std::uint32_t me = node.rank();
      const std::uint32_t size = node.size();
      expect(group.all_reduce(RankRange{me, me + 1}, join) == RankRange{0, size});
      expect(group.all_reduce(me, Max()) == size - 1);
    });
  }
}

// The top two nodes send at once, so either may be a call ahead of the other.
TEST(CheckedGroup, EveryWayOverTheTopEdgeMayFollowEveryOther) {
  verify(2, [](Node& node) {
    Group group(node, "group", {.piece_bytes = 48});
    Word number = 0;
    for (const char way : std::string_view("sslbbllsbs")) {  // short, long and broadcast
      std::vector<Word> data(way == 'l' ? 7 : 3, ++number + node.rank());
      way == 'b' ? group.broadcast(std::span(data), 1) : group.all_reduce(std::span(data), Sum());
      expect(data == std::vector(data.size(), way == 'b' ? number + 1 : 2 * number + 1));
    }
  });
}

TEST(CheckedGroup, AnotherThreadMayMakeTheNextCall) {
  verify(3, [](Node& node) {
    Group group(node, "group");
    expect(group.all_reduce(1, Sum()) == 3);
    node.spawn([&] { expect(group.all_reduce(2, Sum()) == 6); }).join();
    expect(group.broadcast(node.rank(), 2) == 2);
  });
}

TEST(CheckedGroup, AllHearOfAMismatchWhereverItIs) {
  for (Rank odd = 0; odd < 6; ++odd) {
    verify(6, [odd](Node& node) {
      Group group(node, "group");
      try {
        std::ignore = group.broadcast(1, node.rank() == odd ? 1 : 5);
        expect(false, "the call throws");
      } catch (const UsageError&) {
      }
      expect(group.all_reduce(1, Sum()) == 6);
    });
  }
}

}  // namespace
}  // namespace farside::testing
