#include "litmus/generate.hpp"

#include <gtest/gtest.h>

#include <set>

#include "farside/error.hpp"
#include "litmus/parse/parse.hpp"
#include "litmus/print.hpp"

namespace farside::litmus {
namespace {

using Kind = model::Statement::Kind;

std::set<Kind> kinds_used(GeneratorOptions options) {
  std::set<Kind> kinds;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Test test = generate(seed, options);
    for (const model::Script::Thread& thread : test.script.threads) {
      for (const model::Statement& statement : thread.statements) kinds.insert(statement.kind);
    }
  }
  return kinds;
}

TEST(Generator, UsesEveryKindOfStatement) {
  std::set<Kind> kinds = kinds_used({});
  EXPECT_EQ(kinds.size(), static_cast<std::size_t>(Kind::kAwaitRemote) + 1);
  kinds.erase(Kind::kPoll);
  EXPECT_EQ(kinds_used({.polls = false}), kinds);
}

TEST(Generator, MakesFilesThatParseAtEverySize) {
  for (std::uint32_t seed = 0; seed < 630; ++seed) {
    const GeneratorOptions options{.size = 2 + seed % 63};
    const std::string text = print(generate(seed, options));
    ASSERT_NO_THROW(parse(text)) << text;
    EXPECT_EQ(print(generate(seed, options)), text);
  }
}

TEST(Generator, RefusesASizeOutOfRange) {
  EXPECT_THROW(generate(0, {.size = GeneratorOptions::kMinSize - 1}), Error);
  EXPECT_THROW(generate(0, {.size = GeneratorOptions::kMaxSize + 1}), Error);
}

}  // namespace
}  // namespace farside::litmus
