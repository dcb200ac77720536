#include <gtest/gtest.h>

#include <array>
#include <functional>

#include "farside/chain.hpp"

namespace farside::chain {
namespace {

/// A program with an argument, a variable and a memory of zeros.
struct CostFixture {
  Builder b;
  Memory words = b.memory("words");
  Value x = b.argument("x");
  Slot v = b.variable("v");

  /// The requests of a call with this argument, on a chain that has been called before.
  [[nodiscard]] std::uint64_t cost(Word argument = 0) const {
    const std::array<Word, 1> zeros{};
    Runner runner(compile(b), {{"words", std::span(zeros)}});
    runner.call({argument});
    const Counts before = runner.counts();
    runner.call({argument});
    return (runner.counts() - before).requests;
  }
};

std::uint64_t cost_of_reply(const std::function<Value(CostFixture&)>& value) {
  CostFixture p;
  p.b.reply({value(p)});
  return p.cost();
}

std::uint64_t cost_of_if(const std::function<Condition(CostFixture&)>& condition) {
  CostFixture p;
  p.b.if_then(condition(p), [&] { p.b.set(p.v, 1); });
  p.b.reply({p.v});
  return p.cost();
}

// The table in docs/chain-internals.md.
TEST(ChainCompiler, CostsWhatTheManualSays) {
  EXPECT_EQ(cost_of_reply([](CostFixture& p) { return p.x; }), 16);
  EXPECT_EQ(cost_of_reply([](CostFixture& p) { return p.words.word(p.x); }), 18);
  EXPECT_EQ(cost_of_reply([](CostFixture& p) { return p.words.word(p.words.word(p.x)); }), 27);
  EXPECT_EQ(cost_of_if([](CostFixture& p) { return p.x.field(0, 6) == 0; }), 26);
  EXPECT_EQ(cost_of_if([](CostFixture& p) { return p.x == 0; }), 30);
  EXPECT_EQ(cost_of_if([](CostFixture& p) {
              const Bytes left = p.b.buffer("left", 32);
              return left == p.b.buffer("right", 32);
            }),
            37);

  CostFixture p;
  p.b.loop_while(p.v != p.x, [&] { p.b.add(p.v, 1); });
  EXPECT_EQ(p.cost(11) - p.cost(10), 23);
}

}  // namespace
}  // namespace farside::chain
