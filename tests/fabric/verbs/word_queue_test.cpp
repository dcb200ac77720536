// A run of puts of a word bypasses the endpoint, and must behave as if it did not.

#include <gtest/gtest.h>

#include <cerrno>

#include "fabric/verbs/fake/fake.hpp"
#include "farside/core.hpp"

namespace farside::testing {
namespace {

TEST(VerbsWordQueue, EachPutLandsAndIsCountedOnceThoughSomeAreRefused) {
  const auto program = [](Node& node) {
    constexpr Word kPuts = 300;
    const Region<Word> even(node, "even", kPuts);
    const Region<Word> odd(node, "odd", kPuts);
    const auto word = [&](Word i) { return (i % 2 == 0 ? even : odd).span_on(0)[i]; };
    node.read(word(0));  // connects
    const Counters before = node.counters(0);
    for (Word i = 0; i < kPuts; ++i) {
      if (i % 7 == 0) fake::refuse(0, ENOMEM, 1 + static_cast<int>(i % 3));
      node.put(word(i), i + 1);
    }
    const Counters after = node.counters(0);
    EXPECT_EQ(after.puts - before.puts, kPuts);
    EXPECT_EQ(after.bytes_put - before.bytes_put, kPuts * sizeof(Word));
    EXPECT_EQ(after.requests - before.requests, kPuts);
    for (Word i = 0; i < kPuts; ++i) EXPECT_EQ(node.read(word(i)), i + 1);
  };
  EXPECT_EQ(run(program, {.fabric = "verbs"}), 0);
}

TEST(VerbsWordQueue, ARunGivesWorkToItsOwnThreadAndRefusesABadAddress) {
  const auto program = [](Node& node) {
    const Region<Word> word(node, "word");
    const auto start_run = [&] {
      node.put(word.on(0), 1);
      return node.put(word.on(0), 2);
    };
    for (int i = 0; i < 2; ++i) {  // the second thread takes over the first one's queue
      node.spawn([&] { node.wait(start_run()); }).join();
    }
    const Remote<Word> stale = Region<Word>(node, "gone").on(0);
    const Word start = word.on(0).pack();
    start_run();
    EXPECT_ANY_THROW(node.put(stale, 3));
    EXPECT_ANY_THROW(node.put(Remote<Word>::unpack(start + sizeof(Word)), 3));
    EXPECT_ANY_THROW(node.put(Remote<Word>::unpack(start | Word{1} << detail::kRankShift), 3));
    EXPECT_EQ(node.read(word.on(0)), 2U);
  };
  EXPECT_EQ(run(program, {.fabric = "verbs"}), 0);
}

}  // namespace
}  // namespace farside::testing
