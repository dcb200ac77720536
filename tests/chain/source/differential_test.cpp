// Generated programs, compiled and run on the adversarial NIC, against the direct interpreter.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <optional>
#include <span>
#include <string>

#include "chain/compile/compiled.hpp"
#include "chain/source/script.hpp"
#include "farside/chain.hpp"
#include "support/seeds.hpp"

namespace farside::chain::script {
namespace {

/// Far more than any generated call needs.
constexpr std::uint64_t kGenerousBudget = 100'000;

Grants grants_for(const Script& script, std::vector<Data>& memories) {
  Grants grants;
  for (std::size_t index = 0; index < script.stores.size(); ++index) {
    const Store& store = script.stores[index];
    if (store.is_memory()) grants.emplace_back(name_of(index), std::span(memories[store.grant]));
  }
  return grants;
}

/// Makes the script's calls on one instance. Returns the first difference from the interpreter.
std::optional<std::string> difference(const Script& script, const Program& program,
                                      std::optional<std::uint64_t> schedule, Coverage& coverage) {
  std::vector<Data> memories = script.grants;
  std::vector<Data> expected_memories = script.grants;
  Runner runner(program, grants_for(script, memories), {kGenerousBudget, schedule});
  for (std::size_t call = 0; call < script.calls.size(); ++call) {
    const Result expected = interpret(script, script.calls[call], expected_memories, coverage);
    ++coverage["call"];
    try {
      const Reply reply = runner.call(script.calls[call]);
      if (!expected.reply) return fmt::format("call {} did not fault", call);
      if (reply != *expected.reply) return fmt::format("call {} gave another reply", call);
    } catch (const CallError& error) {
      const bool is_out_of_range = error.kind() == CallError::Kind::kAccessDenied ||
                                   error.kind() == CallError::Kind::kInvalidRequest;
      if (expected.reply || !is_out_of_range)
        return fmt::format("call {} failed: {}", call, error.what());
    }
    if (memories != expected_memories) return fmt::format("call {} left other memory", call);
  }
  return std::nullopt;
}

void expect_agreement(std::uint64_t programs, bool is_adversarial,
                      const TestOptions& testing = {}) {
  Coverage coverage;
  int failures = 0;
  for (std::uint64_t seed = 0; seed < programs && failures < 10; ++seed) {
    const Script script = generate(seed);
    const auto schedule = is_adversarial ? std::optional(seed) : std::nullopt;
    if (const auto found =
            difference(script, compile(transcribe(script), {}, testing), schedule, coverage)) {
      ADD_FAILURE() << "seed " << seed << ": " << *found;
      ++failures;
    }
  }
  fmt::print("{} programs: {} calls compared, {} of them faults\n", programs, coverage["call"],
             coverage["fault"]);
}

TEST(GeneratedChains, AgreeWithTheInterpreterUnderAdversarialSchedules) {
  expect_agreement(testing::seeds(10'000), true);
}

TEST(GeneratedChains, AgreeWithTheInterpreterOnTheOrdinaryNic) {
  expect_agreement(testing::seeds(500), false);
}

TEST(GeneratedChains, AgreeWithTheInterpreterWhileQueueIndicesWrap) {
  expect_agreement(testing::seeds(300), true, {.laps_before_wrap = 2});
}

/// `if (x == 7) reply('Y') else reply('N')`, called with 7 and then 8.
Script conditional() {
  const auto answer = [](char letter) {
    return std::vector<Step>{{Step::Kind::kReply, {{.number = static_cast<Word>(letter)}}}};
  };
  const std::vector<Term> sides = {{.kind = Term::Kind::kName, .width = 1}, {.number = 7}};
  return {.stores = {{Store::Kind::kWordArgument, 1}},
          .body = {{Step::Kind::kIf, sides, true, 0, answer('Y'), answer('N')}},
          .calls = {{std::byte{7}}, {std::byte{8}}}};
}

TEST(WeakenedDoorbells, MakeAConditionalGoWrong) {
  const Script script = conditional();
  const Program sound = compile(transcribe(script));
  const Program weakened = compile(transcribe(script), {}, {.weaken_doorbells = true});
  Coverage coverage;
  int wrong_arms = 0;
  for (std::uint64_t schedule = 0; schedule < 100; ++schedule) {
    EXPECT_EQ(difference(script, sound, schedule, coverage), std::nullopt);
    const auto found = difference(script, weakened, schedule, coverage);
    if (found && found->ends_with("gave another reply")) ++wrong_arms;
  }
  fmt::print("the wrong arm was taken under {} of 100 schedules\n", wrong_arms);
  EXPECT_GT(wrong_arms, 0);
}

TEST(GeneratedChains, GoWrongIfEitherOrderingIsWeakened) {
  for (const TestOptions& testing :
       {TestOptions{.weaken_doorbells = true}, {.weaken_completions = true}}) {
    Coverage coverage;
    int wrong = 0;
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
      const Script script = generate(seed);
      if (difference(script, compile(transcribe(script), {}, testing), seed, coverage)) ++wrong;
    }
    fmt::print("{} of 50 programs went wrong\n", wrong);
    EXPECT_GT(wrong, 0);
  }
}

TEST(GeneratedChains, ReachEveryKindOfBehaviour) {
  constexpr std::size_t kPrograms = 1000;
  Coverage coverage;
  std::size_t calls = 0;
  std::size_t replies = 0;
  for (std::uint64_t seed = 0; seed < kPrograms; ++seed) {
    const Script script = generate(seed);
    std::vector<Data> memories = script.grants;
    for (const Data& call : script.calls) {
      ++calls;
      if (interpret(script, call, memories, coverage).reply) ++replies;
    }
  }
  for (const char* behaviour :
       {"then", "else", "recycled lap", "unrolled lap", "nested lap", "recycled break",
        "unrolled break", "reply in a loop", "end without a reply", "equal wide keys",
        "nearly equal wide keys", "carry past 255", "carry past 2^32", "wrap",
        "copy of a run-time length", "fault"}) {
    EXPECT_GE(coverage[behaviour], kPrograms / 20) << behaviour;
  }
  EXPECT_GE(replies, calls * 4 / 5);
}

}  // namespace
}  // namespace farside::chain::script
