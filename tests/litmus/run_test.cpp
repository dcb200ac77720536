#include "litmus/run/run.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>

#include "base/system.hpp"
#include "litmus/corpus.hpp"
#include "litmus/generate.hpp"
#include "litmus/print.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using litmus::Histogram;
using litmus::parse;
using ::testing::HasSubstr;

std::string fabric() { return base::environment("FARSIDE_FABRIC").value_or("shm"); }

litmus::RunOptions options_for(int iterations) {
  return {.fabric = fabric(), .iterations = static_cast<std::uint64_t>(scaled(iterations))};
}

Histogram run(const litmus::Test& test, int iterations) {
  base::Budget budget;
  return litmus::run_on_fabric(test, options_for(iterations), budget).value_or(Histogram());
}

/// Runs one test and holds it to what another allows.
Histogram run_as(const litmus::Test& real, const litmus::Test& claimed, int iterations) {
  base::Budget budget;
  const auto seen = litmus::observe(real.script, options_for(iterations), budget);
  return litmus::compare_with_model(claimed, seen.value_or(litmus::Observations()), budget);
}

bool has_two_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= 2;
}

TEST(Run, TheCorpusShowsNothingForbidden) {
  const std::vector<litmus::Test> tests = corpus_tests(fabric() == "shm" ? "" : "rdma");
  ASSERT_GE(tests.size(), 40U);
  for (const litmus::Test& test : tests) {
    const Histogram histogram = run(test, 2400);
    EXPECT_EQ(histogram.iterations, scaled(2400));
    EXPECT_EQ(histogram.forbidden(), 0U) << histogram_text(test, histogram);
  }
}

TEST(Run, GeneratedTestsShowNothingForbidden) {
  std::uint64_t counted = 0;
  for (int seed = 0; seed < scaled(100); ++seed) {
    const litmus::Test test = litmus::generate(static_cast<std::uint64_t>(seed));
    const Histogram histogram = run(test, 300);
    counted += histogram.iterations - histogram.discarded;
    EXPECT_EQ(histogram.forbidden(), 0U) << print(test) << histogram_text(test, histogram);
  }
  EXPECT_GT(counted, 0U);
}

TEST(Run, FailsWhenTheFencesAreLeftOut) {
  if (fabric() != "shm" || !has_two_cores()) GTEST_SKIP() << "needs two real store buffers";
  const litmus::Test weak = corpus_test("rdma/SB-cpu.litmus");
  const litmus::Test fenced = corpus_test("rdma/SB-cpu-mfences.litmus");
  Histogram histogram;
  // On a busy machine the threads seldom have two cores at once.
  for (int tries = 0; tries < 100 && histogram.forbidden() == 0; ++tries) {
    histogram = run_as(weak, fenced, 20'000);
  }
  ASSERT_GT(histogram.forbidden(), 0U);
  EXPECT_TRUE(histogram.rows.back().satisfies);
}

TEST(Run, FailsOnAWrongValueThatTheTestDoesNotShow) {
  const auto putting = [](const std::string& value) {
    return parse("RDMA t\n{ x@0; z@1; }\nP0@0;\n~z := " + value + ";\nexists (x=0)");
  };
  const Histogram histogram = run_as(putting("2"), putting("1"), 10);
  EXPECT_EQ(histogram.forbidden(), 10U);
  EXPECT_THAT(histogram_text(putting("1"), histogram),
              HasSubstr("         0  unseen    *> [x]=0;\n"
                        "        10  FORBIDDEN *> [x]=0;\n"
                        "                in full: [x]=0; [z]=2;\n"
                        "FAILED: 10 of"));
}

TEST(Run, EveryBatchStartsAfreshEvenWithNoThreadOnNodeZero) {
  const litmus::Test test = parse(R"(RDMA t
    { a@1; z@0=5; }
    P0@1;
    a :=[d] RFAA(~z, 2);
    wait(d);
    r0 := a;
    if (r0 == 5) {;
    r1 := XCHG(a, r0 + 4);
    } else {;
    a := 1;
    };
    exists (0:r1=5 /\ a=9 /\ z=7))");
  const Histogram histogram = run(test, 2500);
  ASSERT_EQ(histogram.rows.size(), 1U);
  EXPECT_TRUE(histogram.rows[0].satisfies);
  EXPECT_EQ(histogram.rows[0].count, scaled(2500));
}

TEST(Run, DiscardsWhatCannotFinishOrIsFiltered) {
  for (const std::string rest :
       {"await (x == 1);", "await (~z == 1);", "assume (0);", "x := 1;\nfilter (x=0)"}) {
    const litmus::Test test = parse("RDMA t\n{ x@0; z@1; }\nP0@0;\n" + rest + "\nexists (x=0)");
    const Histogram histogram = run(test, 200);
    EXPECT_EQ(histogram.discarded, scaled(200)) << rest;
    EXPECT_THAT(histogram_text(test, histogram), HasSubstr("Nothing tested"));
  }
}

TEST(Run, AwaitsWaitForOtherThreads) {
  const litmus::Test test = parse(R"(RDMA t
    { x@0; y@1; }
    P0@0           | P1@1            ;
    x := 1         | await (~x == 1) ;
    await (x == 2) | ~x := 2         ;
    exists (x=2))");
  std::uint64_t finished = 0;
  for (int tries = 0; tries < 20 && finished == 0; ++tries) finished = run(test, 100).rows[0].count;
  EXPECT_GT(finished, 0U);
}

TEST(Run, ErrorsNameTheirCause) {
  const litmus::Test test = corpus_test("rdma/MP-third-node.litmus");
  base::Budget budget;
  EXPECT_THAT(thrown<Error>([&] { run_on_fabric(test, {.fabric = "smoke"}, budget); }),
              HasSubstr("smoke"));
  EXPECT_THAT(thrown<Error>([&] { run_on_fabric(test, {.iterations = 0}, budget); }),
              HasSubstr("at least 1"));
}

TEST(Run, EndsAtItsTimeLimit) {
  base::Budget budget({.time = std::chrono::milliseconds(50), .memory = {}});
  const litmus::RunOptions endless = {.fabric = "shm", .iterations = ~std::uint64_t{0}};
  EXPECT_THROW(run_on_fabric(corpus_test("rdma/MP-two-threads.litmus"), endless, budget),
               base::LimitReached);
}

}  // namespace
}  // namespace farside::testing
