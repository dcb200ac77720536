// The example prints each entry as it acknowledges or applies it. An entry's command depends on the
// primary that made it, so a lost entry cannot come back by chance.

#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "membership/faults/cluster.hpp"
#include "membership/faults/seeds.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

class ReplicatedLog : public OnFabric {
 protected:
  static constexpr int kEntries = 1500;

  static std::vector<Words> replicas(Rank count, int entries = kEntries) {
    return std::vector<Words>(
        count, {FARSIDE_BINARY_DIR "/examples/replicated_log", "watch", std::to_string(entries)});
  }

  /// Lets a node apply up to some hundred entries more, and at least one.
  static void let_run(const Cluster& cluster, Rank rank, Choices& choices) {
    const std::size_t goal = cluster.lines(rank).size() + 1 + choices.below(300);
    comes_true([&] { return cluster.lines(rank).size() >= goal || cluster.has_ended(rank); });
    std::this_thread::sleep_for(choices.delay(10ms));
  }

  /// "index: command" for each entry that a node has acknowledged or applied.
  static Words log_of(const Outcome& outcome) {
    Words log;
    for (const std::string& line : lines_of(outcome.out)) {
      if (line.starts_with("rank ")) log.push_back(line.substr(line.rfind(' ', line.find(':'))));
    }
    return log;
  }

  /// The survivors have the same whole log, and it starts with all that the dead have printed.
  static void expect_nothing_lost(Cluster& cluster, const Ranks& dead) {
    const std::vector<Outcome> outcomes = cluster.finish();
    SCOPED_TRACE(transcript(outcomes));
    const Ranks survivors = cluster.all_but(dead);
    const Words log = log_of(outcomes[survivors.front()]);
    ASSERT_EQ(log.size(), kEntries);
    for (const Rank rank : survivors) {
      EXPECT_EQ(outcomes[rank].status, 0);
      EXPECT_TRUE(log_of(outcomes[rank]) == log) << "rank " << rank << " has another log";
    }
    for (const Rank rank : dead) {
      const Words promised = log_of(outcomes[rank]);
      const auto lost = std::ranges::mismatch(promised, log).in1;
      EXPECT_TRUE(lost == promised.end()) << "rank " << rank << " had entry" << *lost;
    }
  }
};

TEST_P(ReplicatedLog, KeepsCommittingWithoutABackup) {
  for_each_seed(1, 2, [](Choices& choices) {
    Cluster cluster(GetParam(), replicas(3));
    const Rank backup = 1 + choices.below(2);
    let_run(cluster, 0, choices);
    cluster.signal(backup, SIGKILL);
    expect_nothing_lost(cluster, {backup});
  });
}

// In every other run the next primary falls behind first, and the primary commits without it.
TEST_P(ReplicatedLog, LosesNoAcknowledgedEntryWithThePrimary) {
  for_each_seed(2, 2, [](Choices& choices) {
    Cluster cluster(GetParam(), replicas(3));
    let_run(cluster, 0, choices);
    if (choices.seed() % 2 == 1) {
      GetParam() == "ofi" ? cluster.hosts().cut(0, 1) : cluster.stop(1);
      std::this_thread::sleep_for(30ms);
    }
    cluster.signal(0, SIGKILL);
    comes_true([&] { return cluster.has_ended(0); });
    cluster.signal(1, SIGCONT);
    expect_nothing_lost(cluster, {0});
  });
}

TEST_P(ReplicatedLog, OutlivesASecondDeathDuringTheTakeOver) {
  for_each_seed(1, 2, [](Choices& choices) {
    Cluster cluster(GetParam(), replicas(5));
    const Rank second = 1 + choices.below(2);
    let_run(cluster, 0, choices);
    cluster.signal(0, SIGKILL);
    std::this_thread::sleep_for(choices.delay(30ms));
    cluster.signal(second, SIGKILL);
    expect_nothing_lost(cluster, {0, second});
  });
}

TEST_P(ReplicatedLog, StopsWithoutAMajority) {
  Cluster cluster(GetParam(), replicas(2, 1'000'000));
  Choices choices(0);
  let_run(cluster, 0, choices);
  cluster.signal(1, SIGKILL);
  const Outcome primary = cluster.finish().front();
  EXPECT_EQ(primary.status, 1);
  EXPECT_THAT(primary.err, ::testing::HasSubstr("rank 1"));
}

FARSIDE_ON_FABRICS(ReplicatedLog, Cluster::fabrics());

}  // namespace
}  // namespace farside::testing
