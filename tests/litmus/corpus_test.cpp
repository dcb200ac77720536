// The engines against recorded answers.

#include <algorithm>

#include "base/system.hpp"
#include "fixtures.hpp"
#include "litmus/engines.hpp"
#include "litmus/parse/parse.hpp"

namespace farside::testing {
namespace {

using litmus::Engine;

struct Row {
  std::string name;
  std::string verdict;
  std::size_t states = 0;
  std::uint64_t executions = 0;
};

std::vector<Row> expected_rows() {
  const Words lines = lines_of(contents_of(kCorpus + "/rdma/expected.tsv"));
  std::vector<Row> rows;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    Row& row = rows.emplace_back();
    std::istringstream(lines[i]) >> row.name >> row.verdict >> row.states >> row.executions;
  }
  return rows;
}

litmus::Result result_of(const Row& row, Engine engine) {
  base::Budget budget;
  return run_engine(litmus::parse(contents_of(corpus_file(row.name))), engine, budget);
}

/// The reports in a log, sorted.
Words reports_in(const std::string& log) {
  Words reports;
  for (const std::string& line : lines_of(without_time_and_hash(log))) {
    if (reports.empty() || line.starts_with("Test ")) reports.emplace_back();
    reports.back() += line + '\n';
  }
  std::ranges::sort(reports);
  return reports;
}

TEST(Corpus, HasARowForEachTest) {
  Words names;
  for (const Row& row : expected_rows()) names.push_back(row.name);
  EXPECT_GE(names.size(), 40U);
  EXPECT_THAT(names_in(run_litmus({kCorpus + "/rdma"}).out),
              ::testing::UnorderedElementsAreArray(names));
}

TEST(Corpus, GraphEngineGivesEveryRow) {
  for (const Row& row : expected_rows()) {
    const litmus::Result result = result_of(row, Engine::kGraph);
    EXPECT_EQ(result.holding > 0 ? "allowed" : "forbidden", row.verdict) << row.name;
    EXPECT_EQ(result.states.size(), row.states) << row.name;
    EXPECT_EQ(result.holding + result.failing, row.executions) << row.name;
  }
}

TEST(Corpus, MachinesGiveTheSameStatesAndCountThem) {
  for (const Row& row : expected_rows()) {
    for (const Engine machine : {Engine::kSimple, Engine::kConcrete}) {
      SCOPED_TRACE(row.name + " on " + std::string(engine_name(machine)));
      const litmus::Result result = result_of(row, machine);
      EXPECT_EQ(result.states, result_of(row, Engine::kGraph).states);
      EXPECT_EQ(result.holding > 0 ? "allowed" : "forbidden", row.verdict);
      EXPECT_EQ(result.holding + result.failing, row.states);
    }
  }
}

TEST(Herd7, OlderSpellingsGiveItsLog) {
  const Outcome outcome = run_litmus({kCorpus + "/x86"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(without_time_and_hash(outcome.out), contents_of(kCorpus + "/x86/herd7.log"));
}

// The folder has other people's tests: SUITE/*.litmus, and herd7's answers in SUITE.herd7.log.
TEST(Herd7, PublicSuitesGiveItsLogs) {
  const std::string folder =
      base::environment("FARSIDE_X86_LITMUS").value_or(FARSIDE_SOURCE_DIR "/../shared/x86-litmus");
  if (!std::filesystem::is_directory(folder)) GTEST_SKIP() << "set FARSIDE_X86_LITMUS";
  constexpr std::string_view kSuffix = ".herd7.log";
  int suites = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string log = entry.path();
    if (!log.ends_with(kSuffix)) continue;
    const Outcome outcome = run_litmus({log.substr(0, log.size() - kSuffix.size())});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(reports_in(outcome.out), reports_in(contents_of(log))) << log;
    ++suites;
  }
  EXPECT_GT(suites, 0);
}

}  // namespace
}  // namespace farside::testing
