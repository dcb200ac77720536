#include <gmock/gmock.h>

#include <array>

#include "litmus/generate.hpp"
#include "model/sequential.hpp"
#include "replay.hpp"
#include "samples.hpp"

namespace farside::litmus {
namespace {

using model::Access;
using model::Op;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Robustness robustness_of(const Test& test) {
  base::Budget budget;
  return check_robustness(test, budget);
}

TEST(Robustness, HoldsWhereFencesAndWaitsRestoreOrder) {
  for (const char* name : {"SB-cpu-mfences", "SB-gfences", "put-poll", "MP-puts", "RFAA-RFAA",
                           "LB-gets-polls", "get-rfence-put"}) {
    const Robustness answer = robustness_of(corpus_test(name));
    EXPECT_TRUE(answer.robust) << answer.text;
    EXPECT_GT(answer.executions, 0);
  }
}

TEST(Robustness, NamesTheLoadThatOvertakesAStore) {
  const Robustness answer = robustness_of(corpus_test("SB-cpu"));
  EXPECT_FALSE(answer.robust);
  EXPECT_EQ(answer.executions, 4);
  EXPECT_EQ(answer.weak_executions, 1);
  EXPECT_EQ(edges_of(answer.cycle), "po rb po rb");
  EXPECT_THAT(answer.reordered,
              ::testing::Contains(::testing::ContainsRegex("load.*overtook.*store")));
}

TEST(Robustness, NamesTheStoreThatOvertakesAPut) {
  EXPECT_THAT(robustness_of(corpus_test("put-late-read")).reordered,
              ElementsAre("P0's store to x (`x := 1`) overtook its earlier put to z on node 1 (`~z "
                          ":= x`), which had not read its source yet."));
}

TEST(Robustness, TakesARemoteAtomicAsIndivisible) {
  const Robustness answer = robustness_of(corpus_test("RFAA-store"));
  EXPECT_EQ(answer.weak_executions, 1);
  EXPECT_THAT(answer.reordered, ElementsAre(HasSubstr("came between the read and the write")));
}

TEST(Robustness, BlamesAReorderingForEveryWeakExecution) {
  int weak = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const auto test = generate(seed);
    const Robustness answer = robustness_of(test);
    if (answer.robust) continue;
    ++weak;
    EXPECT_TRUE(is_closed(answer.cycle)) << answer.text;
    EXPECT_FALSE(answer.reordered.empty()) << answer.text;
    EXPECT_NO_THROW(replay(test, answer.steps)) << answer.text;
  }
  EXPECT_GT(weak, 10);
}

/// Thread 0 writes locations 0 and 1. Thread 1 sees the second, and then misses the first.
bool is_sequential_when_written_by(const std::vector<model::Instruction>& writer) {
  model::Graph graph;
  graph.reset(2);
  for (const model::Instruction& instruction : writer) graph.add_instruction(0, instruction);
  for (model::EventId id = 0; id < graph.events().size(); ++id) graph.place(id);
  for (const model::Location location : {1, 0}) {
    const Access word{location};
    const auto load = graph.add_instruction(1, {.op = Op::kLoad, .reads = {&word, 1}});
    graph.place(graph.operation(load).first, location == 1 ? graph.last_write(1) : model::kInitial);
  }
  return model::is_sequential(graph);
}

TEST(Sequential, LeavesTheWordsOfOnePutUnordered) {
  const std::array<Access, 2> from = {{{model::kNone, 1, 0}, {model::kNone, 1, 8}}};
  const std::array<Access, 2> to = {{{0, 0, 0}, {1, 0, 8}}};
  const auto put = [&](std::size_t first, std::size_t count) {
    return model::Instruction{.op = Op::kPut,
                              .reads = std::span(from).subspan(first, count),
                              .writes = std::span(to).subspan(first, count)};
  };
  EXPECT_TRUE(is_sequential_when_written_by({put(0, 2)}));
  EXPECT_FALSE(is_sequential_when_written_by({put(0, 1), put(1, 1)}));
}

TEST(Sequential, CountsSpawnAndJoin) {
  const Access fresh{model::kNone, 1};
  const Access x{0};
  const model::Instruction put{.op = Op::kPut, .reads = {&fresh, 1}, .writes = {&x, 1}};
  const model::Instruction load{.op = Op::kLoad, .reads = {&x, 1}};
  const model::Instruction spawn{.op = Op::kSpawn, .argument = 1};
  const auto misses_the_put = [](const std::vector<std::pair<int, model::Instruction>>& steps) {
    model::Graph graph;
    graph.reset(1);
    for (const auto& [thread, instruction] : steps) graph.add_instruction(thread, instruction);
    for (model::EventId id = 0; id < graph.events().size(); ++id) graph.place(id);
    return model::sequential_cycle(graph);
  };
  EXPECT_EQ(misses_the_put({{0, spawn}, {0, put}, {1, load}}).size(), 0);
  EXPECT_EQ(misses_the_put({{0, put}, {0, spawn}, {1, load}}).size(), 3);
  EXPECT_EQ(misses_the_put({{0, spawn},
                            {1, put},
                            {1, {.op = Op::kEnd}},
                            {0, {.op = Op::kJoin, .argument = 1}},
                            {0, load}})
                .size(),
            4);
}

}  // namespace
}  // namespace farside::litmus
