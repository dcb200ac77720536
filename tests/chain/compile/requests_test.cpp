// What the compiler emits: opcodes, orderings, keys and limits.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>

#include "chain/compile/compiled.hpp"
#include "chain/nic/nic.hpp"
#include "farside/chain.hpp"

namespace farside::chain {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using wqe::Opcode;

constexpr std::uint64_t kSchedules = 20;

/// Sums the `count` words that follow each other from `start`, and replies 0 if one of them is 13.
Builder unlucky_sum() {
  Builder b;
  const Memory words = b.memory("words");
  const Slot at = b.variable("at", b.argument("start"));
  const Slot left = b.variable("left", b.argument("count"));
  const Slot sum = b.variable("sum");
  b.loop_while(left != 0, [&] {
    const Value word = b.let(words.word(at));
    b.if_then(word == 13, [&] { b.reply({0}); });
    b.add(sum, word);
    b.add(at, 8);
    b.set(left, left - 1);
  });
  b.reply({sum});
  return b;
}

constexpr std::array<Word, 6> kWords{1, 2, 3, 4, 13, 5};

/// Whether each way through unlucky_sum() gives the right answer, several times over.
bool sums_are_right(const TestOptions& testing, std::uint64_t seed) {
  Runner runner(compile(unlucky_sum(), {}, testing), {{"words", std::span(kWords)}},
                {.step_budget = 10'000, .adversarial_seed = seed});
  try {
    for (int round = 0; round < 4; ++round) {
      if (word_of(runner.call({0, 4})) != 10 || word_of(runner.call({8, 5})) != 0 ||
          word_of(runner.call({0, 0})) != 0 || word_of(runner.call({40, 1})) != 5) {
        return false;
      }
    }
  } catch (const CallError&) {
    return false;
  }
  return true;
}

/// The strongest ordering between the first and the last request that have this label.
Ordering ordering_between(const Builder& b, std::string_view first, std::string_view last) {
  const Program program = compile(b);
  const auto& debug = program.compiled().debug.requests;
  const auto from = std::ranges::find(debug, first, &DebugInfo::Request::label);
  const auto to = std::ranges::find(debug.rbegin(), debug.rend(), last, &DebugInfo::Request::label);
  if (to.base() - from < 2) throw std::logic_error("the program lacks those requests");
  Ordering ordering = Ordering::kWorkQueue;
  for (auto note = from + 1; note != to.base(); ++note) {
    const auto opcode = Opcode(program.compiled().image.memory[note->offset + wqe::kOpcodeAt]);
    if (opcode == Opcode::kWait) ordering = std::max(ordering, Ordering::kCompletion);
    if (opcode == Opcode::kEnable) ordering = Ordering::kDoorbell;
  }
  const auto noted =
      std::ranges::max(std::span(from + 1, to.base()), {}, &DebugInfo::Request::ordering);
  EXPECT_EQ(noted.ordering, ordering);
  return ordering;
}

TEST(ChainCompiler, RunsOnlyTheNineKindsOfRequest) {
  Builder b;
  const Memory cells = b.writable_memory("cells");
  b.if_then(b.argument("x") == 7, [&] { b.add(cells.word(0), 1); });
  b.if_then(cells.word(0) == 7, [&] { b.set(cells.word(0), 0); });
  const Program program = compile(b);

  std::array<Word, 1> cell{};
  const std::array<std::span<std::byte>, 1> grants{std::as_writable_bytes(std::span(cell))};
  std::set<Opcode> seen;
  Nic nic(program.compiled().image, grants, {.trace = [&](auto, auto, auto request) {
            if (request.size() != wqe::kReceiveSize) seen.insert(Opcode(request[wqe::kOpcodeAt]));
          }});
  const std::array<Word, 1> call{7};
  nic.deliver(std::as_bytes(std::span(call)));
  EXPECT_EQ(nic.run(), Nic::Status::kSent);
  EXPECT_EQ(nic.run(), Nic::Status::kIdle);
  EXPECT_EQ(nic.counters().receives, 1);
  EXPECT_EQ(seen, std::set({Opcode::kNop, Opcode::kWrite, Opcode::kSend, Opcode::kWait,
                            Opcode::kRead, Opcode::kCompareSwap, Opcode::kAdd,
                            Opcode::kEnableReceive, Opcode::kEnable}));
}

TEST(ChainCompiler, IndependentStatementsGetNoWait) {
  Builder b;
  b.add(b.variable("x"), 1);
  b.add(b.variable("y"), 2);
  EXPECT_EQ(ordering_between(b, "add", "add"), Ordering::kWorkQueue);
}

TEST(ChainCompiler, ADependenceThroughDataGetsOnlyAWait) {
  Builder b;
  const Slot x = b.variable("x", b.memory("words").word(0));
  b.add(x, 1);
  b.reply({x});
  EXPECT_EQ(ordering_between(b, "load", "add"), Ordering::kCompletion);
}

TEST(ChainCompiler, AnEditGetsADoorbell) {
  Builder b;
  const Memory words = b.memory("words");
  const Value second = b.let(words.word(words.word(0)));
  b.add(b.variable("x", second), 1);
  b.reply({b.let(words.word(8))});
  EXPECT_EQ(ordering_between(b, "load", "add"), Ordering::kDoorbell);
}

TEST(ChainCompiler, IsRightUnderAdversarialSchedules) {
  for (std::uint64_t seed = 0; seed < kSchedules; ++seed) EXPECT_TRUE(sums_are_right({}, seed));
}

TEST(ChainCompiler, WithoutItsDoorbellAConditionalGoesWrong) {
  Builder b;
  const Slot answer = b.variable("answer");
  b.if_then(b.argument("x", 4) == 7, [&] { b.set(answer, 1); });
  b.reply({answer});
  const auto seven = b.pack({7});
  EXPECT_EQ(word_of(Runner(compile(b)).call(seven)), 1);
  EXPECT_EQ(word_of(Runner(compile(b, {}, {.weaken_doorbells = true})).call(seven)), 0);
}

TEST(ChainCompiler, WithoutItsWaitsASumGoesWrong) {
  std::uint64_t wrong = 0;
  for (std::uint64_t seed = 0; seed < kSchedules; ++seed) {
    wrong += sums_are_right({.weaken_completions = true}, seed) ? 0 : 1;
  }
  EXPECT_GT(wrong, kSchedules / 2);
}

TEST(ChainCompiler, IndicesWrapAt32Bits) {
  for (std::uint32_t laps = 1; laps <= 3; ++laps) {
    const TestOptions testing{.laps_before_wrap = laps};
    const Image image = compile(unlucky_sum(), {}, testing).compiled().image;
    for (const Image::Queue& queue : image.queues) EXPECT_GT(queue.first, 0xffff'0000);
    for (const std::uint32_t count : image.completion_queues) EXPECT_GT(count, 0xffff'0000);
    for (std::uint64_t seed = 0; seed < kSchedules; ++seed) {
      EXPECT_TRUE(sums_are_right(testing, seed)) << laps << " laps, seed " << seed;
    }
  }
}

TEST(ChainCompiler, ReArmsItselfPastTheCarriesOfTheReceiveQueue) {
  Runner runner(compile(unlucky_sum()), {{"words", std::span(kWords)}});
  for (Word call = 0; call < 66'000; ++call) {
    ASSERT_EQ(word_of(runner.call({8 * (call % 4), 1})), call % 4 + 1);
  }
  EXPECT_EQ(runner.counts().errors, 0);
}

TEST(ChainCompiler, EveryByteOfAKeyCounts) {
  for (const std::size_t width : {1, 6, 7, 8, 10, 11, 14, 42, 43, 70, 71, 500}) {
    Builder b;
    const Bytes left = b.bytes_argument("left", width);
    b.if_else(
        left == b.bytes_argument("right", width), [&] { b.reply({1}); }, [&] { b.reply({0}); });
    Runner runner(compile(b), {}, {.adversarial_seed = width});
    // Zeros and ones are what the comparison's own marks look like.
    for (const std::byte fill : {std::byte{0}, std::byte{1}}) {
      std::vector<std::byte> call(2 * width, fill);
      for (std::size_t i = 0; i < call.size(); i += 1 + width / 100 * 2) {
        call[i] ^= std::byte{1};
        ASSERT_EQ(word_of(runner.call(call)), 0) << "byte " << i << " of twice " << width;
        call[i] = fill;
        ASSERT_EQ(word_of(runner.call(call)), 1) << width;
      }
    }
  }
}

TEST(ChainCompiler, AnArmThatIsNotTakenCannotFault) {
  Builder b;
  const Value pointer = b.argument("pointer");
  const Slot x = b.variable("x");
  const Memory words = b.memory("words");
  b.if_then(b.argument("load") == 1, [&] { b.set(x, words.word(pointer)); });
  b.reply({x});
  Runner runner(compile(b), {{"words", std::span(kWords)}});
  EXPECT_EQ(word_of(runner.call({8, 1})), 2);
  EXPECT_EQ(word_of(runner.call({~Word{0}, 0})), 0);
  EXPECT_THROW(runner.call({~Word{0}, 1}), CallError);
}

TEST(ChainCompiler, OffsetsAndLengthsStayWithinTheirBuffer) {
  Builder b;
  const Value offset = b.argument("offset");
  const Value length = b.argument("length");
  const Bytes buffer = b.buffer("buffer", 16);
  b.copy(buffer.bytes(offset, length), b.memory("words").bytes(0, length));
  b.reply({buffer, b.variable("neighbour")});
  Runner runner(compile(b), {{"words", std::span(kWords)}});

  const Reply nothing(24);
  EXPECT_EQ(word_of(runner.call({8, 8}), 1), 1);
  EXPECT_EQ(runner.call({0, 0}), nothing);
  for (const Word large : {Word{9}, Word{1} << 24, Word{1} << 31, (Word{1} << 31) + 8,
                           Word{1} << 32, (Word{1} << 32) + 8, ~Word{0}, ~Word{7}}) {
    EXPECT_THROW(runner.call({8, large}), CallError) << large;
    EXPECT_THROW(runner.call({large, 8}), CallError) << large;
    EXPECT_EQ(runner.call({0, 0}), nothing);
  }
}

TEST(ChainCompiler, ClearsTheLargestBuffer) {
  Builder b;
  const Slot last = b.buffer("buffer", kMaxPrivateBytes - 64).word(kMaxPrivateBytes - 72);
  b.add(last, 1);
  b.reply({last});
  Runner runner(compile(b));
  EXPECT_EQ(word_of(runner.call()), 1);
  EXPECT_EQ(word_of(runner.call()), 1);
}

TEST(ChainCompiler, LimitsTheRequests) {
  const Builder b = unlucky_sum();
  const std::size_t requests = compile(b).requests();
  EXPECT_EQ(compile(b, {.max_requests = requests}).requests(), requests);
  EXPECT_THAT([&] { return compile(b, {.max_requests = requests - 1}); },
              ThrowsMessage<CompileError>(HasSubstr(std::to_string(requests - 1) + " work")));
  EXPECT_THAT([&] { return compile(b, {.max_requests = (1 << 18) + 1}); },
              ThrowsMessage<UsageError>(HasSubstr("at most 262144")));
}

TEST(ChainCompiler, RefusesAHugeProgramEarly) {
  Builder b;
  const Condition same = b.buffer("left", kMaxKey) == b.buffer("right", kMaxKey);
  const Slot count = b.variable("count");
  b.unrolled(20'000, [&] { b.if_then(same, [&] { b.add(count, 1); }); });
  EXPECT_THROW((void)compile(b), CompileError);
}

TEST(ChainCompiler, LimitsTheKeys) {
  Builder b;
  const Value at = b.argument("at");
  const auto index_a_buffer = [&](int n) { b.set(b.buffer(std::to_string(n), 8).byte(at), 1); };
  for (int n = 0; n < 255; ++n) index_a_buffer(n);
  EXPECT_TRUE(Runner(compile(b)).call({7}).empty());
  index_a_buffer(255);
  EXPECT_THAT([&] { return compile(b); }, ThrowsMessage<CompileError>(HasSubstr("at most 255")));
}

}  // namespace
}  // namespace farside::chain
