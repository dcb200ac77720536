#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <span>
#include <string>

#include "farside/chain.hpp"

namespace farside::chain {
namespace {

std::string as_text(const Reply& reply) {
  return {reinterpret_cast<const char*>(reply.data()), reply.size()};
}

void expect_misuse(const std::string& cause, const std::function<void(Builder&)>& misuse) {
  Builder b;
  EXPECT_THAT([&] { misuse(b); },
              ::testing::ThrowsMessage<UsageError>(::testing::HasSubstr(cause)));
}

TEST(ChainLanguage, ALoopOf100000LapsNeedsOneCallAndNoHost) {
  Builder b;
  const Value laps = b.argument("laps");
  const Slot lap = b.variable("lap");
  const Slot total = b.variable("total");
  b.loop_while(lap != laps, [&] {
    b.add(lap, 1);
    b.add(total, lap);
  });
  b.reply({lap, total});
  const Program program = compile(b);
  EXPECT_LT(program.requests(), 200U);

  for (const RunnerOptions& options : {RunnerOptions{}, RunnerOptions{.adversarial_seed = 1}}) {
    Runner runner(program, {}, options);
    for (const Word count : {100'000, 0, 256}) {
      const Reply reply = runner.call({count});
      EXPECT_EQ(word_of(reply, 0), count);
      EXPECT_EQ(word_of(reply, 1), count * (count + 1) / 2);
    }
    EXPECT_EQ(runner.counts().errors, 0U);  // Only an error makes the executor write to a queue.
  }
}

TEST(ChainLanguage, AnExpressionIsComputedAtEachUseAndLetKeepsOne) {
  Builder b;
  const Slot x = b.variable("x", 1);
  const Value twice = x + x;
  const Value kept = b.let(twice);
  b.set(x, 10);
  b.reply({twice, kept});
  const Reply reply = Runner(compile(b)).call();
  EXPECT_EQ(word_of(reply, 0), 20U);
  EXPECT_EQ(word_of(reply, 1), 2U);
}

TEST(ChainLanguage, RangesNestAndOffsetsAddUp) {
  Builder b;
  const Value at = b.argument("at", 1);
  const Bytes record = b.constant("0123456789").bytes(at, 6);
  b.reply({record.bytes(2, 3), record.bytes(1, 4).byte(at), Value(0x4241).field(1)});
  EXPECT_EQ(as_text(Runner(compile(b)).call(b.pack({3}))), "5677B");
}

TEST(ChainLanguage, ALengthIsNeverCutShort) {
  Builder b({.max_reply = 4});
  b.reply({b.constant("abcdef").bytes(0, b.argument("length"))});
  Runner runner(compile(b));
  for (const Word length : {Word{5}, Word{0x1000002}, Word{0x80000002}, Word{0x100000002}}) {
    EXPECT_THROW(runner.call({length}), CallError) << length;
    EXPECT_EQ(as_text(runner.call({4})), "abcd");
  }
}

TEST(ChainLanguage, EveryByteOfTheWidestKeyCounts) {
  const std::string key(kMaxKey, 'k');
  Builder b;
  b.if_then(b.bytes_argument("key", kMaxKey) == b.constant(key), [&] { b.reply({1}); });
  Runner runner(compile(b));
  for (std::size_t index = 0; index < kMaxKey; ++index) {
    std::string other = key;
    other[index] = 'j';
    EXPECT_TRUE(runner.call(b.pack({other})).empty()) << index;
  }
  EXPECT_FALSE(runner.call(b.pack({key})).empty());
}

TEST(ChainLanguage, AProgramAtTheLimitsRuns) {
  Builder b;
  const Bytes call = b.bytes_argument("call", kMaxCall);
  std::vector<Word> words = {0};
  Grants grants;
  std::vector<Memory> memories;
  memories.reserve(kMaxMemories);
  for (std::size_t index = 0; index < kMaxMemories; ++index) {
    memories.push_back(b.writable_memory(std::to_string(index)));
    grants.emplace_back(std::to_string(index), std::span(words));
  }
  const std::function<void(std::size_t)> nest = [&](std::size_t depth) {
    if (depth == kMaxNesting) return;
    b.loop([&] {
      b.add(memories[depth % kMaxMemories].word(0), call.byte(kMaxCall - 1));
      nest(depth + 1);
      b.break_loop();
    });
  };
  nest(0);
  b.reply(std::vector<Part>(kMaxReplyParts, call));
  const std::vector<std::byte> twos(kMaxCall, std::byte{2});
  EXPECT_EQ(Runner(compile(b), grants).call(twos), Reply(kMaxReplyParts * kMaxCall, std::byte{2}));
  EXPECT_EQ(words[0], 2 * kMaxNesting);
}

TEST(ChainLanguage, AProgramThatReachesItsEndRepliesWithNothing) {
  EXPECT_EQ(Runner(compile(Builder())).call(), Reply());
}

TEST(ChainBuilder, PacksArgumentsInOrder) {
  Builder b;
  b.argument("small", 2);
  b.bytes_argument("key", 4);
  EXPECT_EQ(as_text(b.pack({0x4241, "xyz"})), std::string("ABxyz\0", 6));
  EXPECT_EQ(as_text(b.pack({0, std::array{std::byte{'q'}}})), std::string("\0\0q\0\0\0", 6));

  const auto expect_refusal = [&](const std::string& cause, const std::vector<Argument>& given) {
    expect_misuse(cause, [&](Builder&) { (void)b.pack(given); });
  };
  expect_refusal("takes 2 arguments, not 1", {1});
  expect_refusal("'small' has 2 bytes, too few for 65536", {65536, "k"});
  expect_refusal("'small' takes a number", {"k", "k"});
  expect_refusal("'key' takes bytes", {1, 1});
  expect_refusal("'key' has 4 bytes, not 5", {1, "12345"});
}

TEST(ChainBuilder, RefusesMisplacedStatements) {
  expect_misuse("outside any loop", [](Builder& b) { b.break_loop(); });
  expect_misuse("builder_test.cpp:", [](Builder& b) { b.break_loop(); });
  expect_misuse("outside any loop", [](Builder& b) {
    b.loop([&] { b.break_loop(); });
    b.if_then(b.variable("x") == 0, [&] { b.break_loop(); });
  });
  expect_misuse("nothing may follow", [](Builder& b) {
    b.reply();
    b.variable("x", 1);
  });
  expect_misuse("from inside", [](Builder& b) { b.loop([&] { (void)compile(b); }); });
  expect_misuse("at least 1 lap", [](Builder& b) { b.unrolled(0, [] {}); });
}

TEST(ChainBuilder, RefusesStoresToWhatIsReadOnly) {
  expect_misuse("memory 'm' is read-only", [](Builder& b) { b.set(b.memory("m").word(0), 1); });
  expect_misuse("argument 'k' is read-only",
                [](Builder& b) { b.copy(b.bytes_argument("k", 2), b.constant("ab")); });
  expect_misuse("constant cannot be changed",
                [](Builder& b) { b.add(b.constant("a").byte(0), 1); });
}

TEST(ChainBuilder, RefusesForeignValuesAndRepeatedNames) {
  Builder other;
  const Slot foreign = other.variable("x");
  expect_misuse("another builder", [&](Builder& b) { b.set(foreign, 1); });
  expect_misuse("another builder", [&](Builder& b) { b.reply({foreign + 1}); });
  expect_misuse("another builder", [&](Builder& b) { b.loop_while(foreign == 1, [] {}); });
  expect_misuse("two builders", [&](Builder& b) { (void)b.memory("m").word(foreign); });
  expect_misuse("'x' is declared twice", [&](Builder&) { other.memory("x"); });
  expect_misuse("name is empty", [](Builder& b) { b.variable(""); });
}

TEST(ChainBuilder, RefusesWidthsThatDoNotFit) {
  expect_misuse("keys of 2 and 3 bytes",
                [](Builder& b) { (void)(b.constant("ab") == b.constant("abc")); });
  expect_misuse("constant length", [](Builder& b) {
    (void)(b.memory("m").bytes(0, b.argument("n")) == b.constant("a"));
  });
  expect_misuse("3 bytes cannot be copied to 2",
                [](Builder& b) { b.copy(b.buffer("b", 2), b.constant("abc")); });
  expect_misuse("overlap", [](Builder& b) {
    const Bytes buffer = b.buffer("b", 8);
    b.copy(buffer.bytes(0, 4), buffer.bytes(3, 4));
  });
  expect_misuse("1 to 8 bytes, not 9", [](Builder& b) { (void)b.memory("m").word(0, 9); });
  expect_misuse("do not fit in 2 bytes", [](Builder& b) { (void)b.argument("a", 2).field(1, 2); });
  expect_misuse("do not fit in 8 bytes", [](Builder& b) { (void)b.buffer("b", 8).word(~Word{0}); });
}

TEST(ChainBuilder, KeepsItsLimits) {
  expect_misuse("a call has at most", [](Builder& b) { b.bytes_argument("k", kMaxCall + 1); });
  expect_misuse("not 0", [](Builder& b) { b.buffer("b", 0); });
  expect_misuse("constants have at most", [](Builder& b) {
    b.buffer("one", kMaxLength);
    b.buffer("two", kMaxLength);
  });
  expect_misuse("a key has at most", [](Builder& b) {
    (void)(b.buffer("one", kMaxKey + 1) == b.buffer("two", kMaxKey + 1));
  });
  expect_misuse("at most 16 memories", [](Builder& b) {
    for (std::size_t index = 0; index <= kMaxMemories; ++index) b.memory(std::to_string(index));
  });
  expect_misuse("at most 8 parts",
                [](Builder& b) { b.reply(std::vector<Part>(kMaxReplyParts + 1, 0)); });
  expect_misuse("256 terms", [](Builder& b) {
    Value sum = b.argument("a");
    for (int doubling = 0; doubling < 64; ++doubling) sum = sum + sum;
  });
  expect_misuse("at most 64 deep", [](Builder& b) {
    const Builder::Body deeper = [&] { b.loop(deeper); };
    deeper();
  });
  expect_misuse("laps in all",
                [](Builder& b) { b.unrolled(300, [&] { b.unrolled(300, [] {}); }); });
  expect_misuse("65536 statements",
                [](Builder& b) { b.unrolled(kMaxStatements, [&] { b.variable("x", 1); }); });
}

TEST(ChainBuilder, LeavesOutARefusedStatement) {
  Builder b;
  const Slot x = b.variable("x", 1);
  const auto half_built = [&] {
    b.set(x, 2);
    b.variable("x");
  };
  EXPECT_THROW(b.loop(half_built), UsageError);
  EXPECT_THROW(b.break_loop(), UsageError);
  b.reply({x});
  EXPECT_EQ(word_of(Runner(compile(b)).call()), 1U);
}

}  // namespace
}  // namespace farside::chain
