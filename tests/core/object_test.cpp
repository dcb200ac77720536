// What users build their own objects from: identity, call scopes and errors that are kept.

#include <thread>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

TEST(Objects, KnowTheirParticipantsAndNameTheirParts) {
  run_nodes(3, [](Node& node) {
    if (node.rank() == 1) return;
    const Object queue(node, "jobs", "Queue", {2, 0});
    EXPECT_EQ(queue.participants(), (Ranks{0, 2}));
    EXPECT_EQ(queue.index_of(2), 1U);
    EXPECT_EQ(queue.part("tail"), "jobs/tail");
    EXPECT_TRUE(refuses([&] { (void)queue.index_of(1); }, {"jobs", "rank 1"}));
  });
}

TEST(Objects, LendTheirNameAndParticipantsToTheirRegions) {
  run_nodes(3, [](Node& node) {
    if (node.rank() == 1) return;
    const Object queue(node, "jobs", "Queue", {0, 2});
    const Region<Word> slots(queue, "slots", 4);
    EXPECT_EQ(slots.name(), "jobs/slots");
    EXPECT_TRUE(slots.is_host(0) && !slots.is_host(1) && slots.is_host(2));

    const Region<Word> tail(queue, "tail", 1, {.hosts = {2}});
    EXPECT_TRUE(!tail.is_host(0) && tail.is_host(2));

    const Region<Word> own(queue, "own", 1, {.participants = {node.rank()}});
    EXPECT_FALSE(own.is_host(2 - node.rank()));
  });
}

TEST(Calls, NestAndRecordArgumentsAndResults) {
  run_nodes(1, [](Node& node) {
    const Object queue(node, "jobs", "Queue");
    {
      Call outer(queue, "push", Where::current(), {1, 2, 3, 4, 5});
      {
        const Call inner(queue, "reserve", Where::current());
        EXPECT_EQ(Call::current(), &inner);
        EXPECT_EQ(inner.outer(), &outer);
        node.spawn([] { EXPECT_EQ(Call::current(), nullptr); });
      }
      EXPECT_EQ(Call::current(), &outer);
      EXPECT_EQ(outer.arguments().size(), limits::kMaxCallArguments);
      EXPECT_FALSE(outer.result());
      EXPECT_TRUE(outer.returns(true));
      EXPECT_EQ(outer.result().value_or(0), 1U);
    }
    EXPECT_EQ(Call::current(), nullptr);
  });
}

TEST(Calls, AnErrorInsideOneSpeaksOfTheUsersCall) {
  run_nodes(1, [](Node& node) {
    const Object queue(node, "jobs", "Queue");
    const std::string line = "object_test.cpp:" + std::to_string(__LINE__ + 1);
    const Call call(queue, "push", Where::current());
    EXPECT_TRUE(refuses([&] { node.global_fence(9); }, {"jobs", "push", line}));
  });
}

TEST(WithoutThrowing, TheNextCallThrowsTheErrorOnce) {
  run_nodes(1, [](Node& node) {
    const Region<Word> word(node, "word");
    node.without_throwing([&] { node.put(word.on(0), 1); });
    node.without_throwing([] { throw UsageError("first"); });
    node.without_throwing([] { throw UsageError("second"); });
    EXPECT_TRUE(refuses([&] { node.put(word.on(0), 2); }, {"first"}));
    EXPECT_EQ(node.read(word.on(0)), 1U);
  });
}

TEST(WithoutThrowing, AnErrorThatNoCallCollectsFailsTheNode) {
  const auto keep = [](Node& node) { node.without_throwing([] { throw UsageError("kept"); }); };
  const auto spawned = [&](Node& node) { node.spawn([&] { keep(node); }); };
  const auto unattached = [&](Node& node) { std::jthread([&] { keep(node); }).join(); };
  const auto attached = [&](Node& node) {
    std::jthread([&] {
      const Attachment attachment(node);
      keep(node);
    }).join();
  };
  EXPECT_TRUE(mentions(errors_of(1, keep)[0], {"kept"}));
  EXPECT_TRUE(mentions(errors_of(1, spawned)[0], {"kept"}));
  EXPECT_TRUE(mentions(errors_of(1, unattached)[0], {"kept"}));
  EXPECT_TRUE(mentions(errors_of(1, attached)[0], {"kept"}));
}

}  // namespace
}  // namespace farside::testing
