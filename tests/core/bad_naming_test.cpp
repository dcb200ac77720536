// Nodes that misname an object, disagree on it or never build it get an error, not a hang.

#include <optional>
#include <thread>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

using std::chrono::milliseconds;

/// Every node must fail, with all the phrases.
void expect_all_fail(Rank size, const Body& body, Phrases phrases) {
  for (const std::string& error : errors_of(size, body, {.stall_timeout = milliseconds(100)})) {
    EXPECT_TRUE(mentions(error, phrases));
  }
}

TEST(BadNaming, ANameInUse) {
  run_nodes(2, [](Node& node) {
    const Region<Word> first(node, "twin");
    EXPECT_TRUE(refuses([&] { const Region<Word> second(node, "twin"); },
                        {"twin", "twice", "its own name"}));
    EXPECT_TRUE(refuses([&] { const Object second(node, "twin", "Queue"); }, {"twin"}));
    EXPECT_EQ(node.read(first.on(next_rank(node))), 0U);
  });
}

TEST(BadNaming, BadNamesAndRanks) {
  run_nodes(2, [](Node& node) {
    const auto build = [&](const std::string& name, const RegionOptions& options) {
      return [&node, name, options] { const Region<Word> word(node, name, 1, options); };
    };
    const Ranks me = {node.rank()};
    const Ranks other = {next_rank(node)};
    EXPECT_TRUE(refuses(build("", {}), {"name"}));
    EXPECT_TRUE(refuses(build(std::string(limits::kMaxNameBytes + 1, 'x'), {}), {"1024"}));
    EXPECT_TRUE(refuses(build("word", {.participants = {0, 1, 5}}), {"rank 5"}));
    EXPECT_TRUE(refuses(build("word", {.participants = other}), {"word", "participant"}));
    EXPECT_TRUE(refuses(build("word", {.participants = me, .hosts = other}), {"word", "host"}));
    build("word", {})();
    build(std::string(limits::kMaxNameBytes, '\n'), {})();
  });
}

TEST(Disagreement, OnTheSizeNamesBothSides) {
  const auto body = [](Node& node) { const Region<Word> r(node, "table", node.rank() ? 33 : 44); };
  expect_all_fail(2, body, {"table", "rank 0", "44", "rank 1", "33", "use the same"});
}

TEST(Disagreement, OnATypeOfTheSameSize) {
  const auto body = [](Node& node) {
    if (node.rank() == 2) {
      const Region<float> table(node, "table");
    } else {
      const Region<int> table(node, "table");
    }
  };
  expect_all_fail(3, body, {"table", "float", "int", "rank 2"});
}

TEST(Disagreement, OnOptions) {
  const auto kind = [](Node& node) { const Object q(node, "q", node.rank() ? "Q(8)" : "Q(9)"); };
  expect_all_fail(2, kind, {"Q(8)", "Q(9)"});
  const auto hosts = [](Node& node) { const Region<Word> r(node, "r", 1, {{}, {node.rank()}}); };
  expect_all_fail(2, hosts, {"hosted by rank 0", "hosted by rank 1"});
}

TEST(Disagreement, OnTheParticipants) {
  const auto body = [](Node& node) {
    const Object queue(node, "jobs", "Queue", node.rank() == 0 ? Ranks{0, 1} : Ranks{0, 1, 2});
  };
  expect_all_fail(3, body, {"jobs", "ranks 0-1", "ranks 0-2"});
}

TEST(NeverBuilt, ByANodeThatFinished) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    if (node.rank() == 0) const Region<Word> lonely(node, "lonely");
  });
  EXPECT_TRUE(mentions(errors[0], {"lonely", "rank 1", "finished", "participants"}));
}

TEST(NeverBuilt, ByANodeThatIsBlocked) {
  const auto body = [](Node& node) {
    if (node.rank() == 0) const Region<Word> lonely(node, "lonely");
    node.await_write([] { return false; });
  };
  expect_all_fail(2, body, {"lonely", "rank 1", "participants"});
}

TEST(NeverBuilt, ByANodeThatAwaitsItsMemory) {
  const auto body = [](Node& node) {
    const Buffer<Word> flag(node);
    if (node.rank() == 0) const Region<Word> lonely(node, "lonely");
    await_value(node, flag.local(), 1);
  };
  expect_all_fail(2, body, {"rank 1 never builds \"lonely\"", "participants"});
}

TEST(NeverBuilt, ByANodeThatBuildsAnotherName) {
  const auto body = [](Node& node) {
    const Region<Word> r(node, node.rank() ? "colour" : "color");
  };
  expect_all_fail(2, body, {"colour", "color"});
}

TEST(NeverBuilt, ByANodeThatStaysBusy) {
  const auto body = [](Node& node) {
    if (node.rank() == 0) const Region<Word> lonely(node, "lonely");
    node.await([] { return false; });
  };
  const JobOptions options{.build_timeout = milliseconds(50),
                           .stall_timeout = std::chrono::hours(1)};
  EXPECT_TRUE(mentions(errors_of(2, body, options)[0], {"lonely", "rank 1", "build_timeout"}));
}

TEST(NeverBuilt, NodesThatTimedOutMayTryAgain) {
  const auto body = [](Node& node) {
    for (int round = 0; round < 6; ++round) {
      // Two nodes keep timing out, each while the other waits, until the third comes.
      if (node.rank() == round % 3) std::this_thread::sleep_for(milliseconds(100 + 2 * round));
      std::optional<Region<Word>> late;
      while (!late) thrown<UsageError>([&] { late.emplace(node, "late"); });
      node.put(late->on(next_rank(node)), 1);
      ASSERT_TRUE(node.await_until(in_ms(30'000), [&] { return late->local().load() == 1; }));
    }
  };
  run_nodes(3, body, {.build_timeout = milliseconds(1)});
}

TEST(NeverBuilt, ASlowNodeIsNoStall) {
  const auto body = [](Node& node) {
    if (node.rank() == 1) std::this_thread::sleep_for(milliseconds(300));
    const Region<Word> late(node, "late");
    EXPECT_EQ(node.read(late.on(next_rank(node))), 0U);
  };
  run_nodes(2, body, {.stall_timeout = milliseconds(20)});
}

TEST(NeverBuilt, ANodeThatWatchesAClockIsNoStall) {
  const auto body = [](Node& node) {
    if (node.rank() == 1) node.await([end = in_ms(300)] { return Deadline::clock::now() > end; });
    const Region<Word> late(node, "late");
    EXPECT_EQ(node.read(late.on(next_rank(node))), 0U);
  };
  run_nodes(2, body, {.stall_timeout = milliseconds(20)});
}

TEST(NeverBuilt, ByAHostThatLacksTheMemory) {
  const auto body = [](Node& node) {
    const Region<char> big(node, "big", limits::kMaxRegionBytes, {.hosts = {1}});
  };
  expect_all_fail(2, body, {"big", "TiB"});
}

}  // namespace
}  // namespace farside::testing
