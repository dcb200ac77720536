#include "membership/mesh.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <deque>
#include <functional>
#include <thread>

#include "membership/party.hpp"
#include "support/hosts.hpp"

namespace farside::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

class Meshes : public ::testing::Test, membership::Mesh::Listener {
 protected:
  Meshes() {
    for (membership::Roster& roster : Party(3).meet())
      nodes_.emplace_back(std::move(roster)).start(*this);
  }

  bool comes_to_fail(std::size_t node, const Ranks& ranks) {
    return comes_true([&] { return nodes_[node].failed() == ranks; });
  }

  std::deque<membership::Mesh> nodes_;
  std::function<void()> when_expelled_ = [] {};

 private:
  void on_message(Rank /*from*/, std::string_view /*message*/) override {}
  std::string on_question(Rank /*from*/, std::string_view /*question*/) override { return "yes"; }
  void on_departure() override {}
  void on_expelled(std::string_view /*cause*/) override { when_expelled_(); }
  void TearDown() override { nodes_.clear(); }
};

TEST_F(Meshes, EveryoneHearsOfAnExpulsion) {
  nodes_[2].expel(0, "it snores");
  EXPECT_THAT(nodes_[2].failed(), ElementsAre(0));
  ASSERT_TRUE(comes_to_fail(1, {0}));
  EXPECT_EQ(nodes_[1].cause(0), "it snores");
  ASSERT_TRUE(comes_to_fail(0, {1, 2}));
  EXPECT_THAT(nodes_[0].cause(1), HasSubstr("expelled this node: it snores"));
  nodes_[0].expel(1, "revenge");
  EXPECT_EQ(nodes_[2].ask(1, "there?"), "yes");
}

TEST_F(Meshes, OneThatIsBeingExpelledFindsItsOwnVictimFailedAndTellsNobody) {
  when_expelled_ = [this] {
    nodes_[0].expel(1, "revenge");
    EXPECT_THAT(nodes_[0].failed(), ElementsAre(1));
  };
  nodes_[2].expel(0, "it snores");
  ASSERT_TRUE(comes_to_fail(0, {1, 2}));
  EXPECT_EQ(nodes_[2].ask(1, "there?"), "yes");
}

TEST_F(Meshes, TwoThatBlameEachOtherLoseOne) {
  nodes_[2].lose(0, "gone");
  nodes_[0].lose(2, "gone");
  ASSERT_TRUE(comes_true([&] { return !nodes_[1].failed().empty(); }));
  const Rank loser = nodes_[1].failed()[0];
  ASSERT_TRUE(comes_true([&] { return nodes_[static_cast<size_t>(loser)].has_failed(1); }));
  EXPECT_EQ(nodes_[1].ask(2 - loser, "there?"), "yes");
}

TEST_F(Meshes, LeavingIsNotFailing) {
  nodes_[2].say_goodbye();
  nodes_.pop_back();
  ASSERT_TRUE(comes_true([&] { return !nodes_[0].cause(2).empty(); }));
  nodes_[0].lose(2, "gone");
  EXPECT_THAT(nodes_[0].failed(), IsEmpty());
  nodes_.pop_back();
  EXPECT_TRUE(comes_to_fail(0, {1}));
}

/// Three nodes, each on a host of its own.
class AcrossHosts : public ::testing::Test {
 protected:
  void SetUp() override {
    FARSIDE_SKIP_WITHOUT_HOSTS();
    hosts_ = std::make_unique<Hosts>(3);
  }

  [[nodiscard]] Words node(int rank, const std::string& secret) const {
    return hosts_->on(rank, {"FARSIDE_RANK=" + std::to_string(rank), "FARSIDE_SIZE=3",
                             "FARSIDE_RENDEZVOUS=host0:7000", "FARSIDE_SECRET=" + secret,
                             "FARSIDE_FAILURE_TIMEOUT_MS=1500", FARSIDE_MESH_NODE});
  }

  void join() {
    for (int rank = 2; rank >= 0; --rank) nodes_.emplace_front(node(rank, "a secret"));
    for (int rank = 0; const Subprocess& each : nodes_) {
      ASSERT_EQ(each.await_lines(1)[0], "joined at " + Hosts::address(rank++));
    }
  }

  Words failures(std::size_t rank, std::size_t at_least) {
    const Words lines = nodes_[rank].await_lines(1 + at_least);
    return {lines.begin() + 1, lines.end()};
  }

  /// Long enough for a false verdict to show.
  static void linger() { std::this_thread::sleep_for(std::chrono::seconds(2)); }

  std::unique_ptr<Hosts> hosts_;
  std::deque<Subprocess> nodes_;
};

TEST_F(AcrossHosts, ASecretIsNeeded) {
  for (const int rank : {0, 1}) {
    EXPECT_THAT(run_command(node(rank, "")).out, HasSubstr("needs a secret"));
  }
}

TEST_F(AcrossHosts, ACutBetweenTwoLosesOne) {
  join();
  hosts_->cut(0, 2);
  const Words lost = failures(1, 1);
  EXPECT_THAT(lost, ElementsAre(HasSubstr("cut off")));
  const std::size_t loser = lost[0].starts_with("2") ? 2 : 0;  // 2, unless 0 was starved
  EXPECT_THAT(failures(loser, 2), ::testing::Contains(HasSubstr("expelled this node")));
  EXPECT_THAT(failures(2 - loser, 1), SizeIs(1));
  EXPECT_THAT(failures(1, 1), SizeIs(1));
}

TEST_F(AcrossHosts, ANodeCutOffFromAllTakesNobodyWithIt) {
  join();
  hosts_->isolate(0);
  EXPECT_THAT(failures(0, 2), UnorderedElementsAre(StartsWith("1: "), StartsWith("2: ")));
  hosts_->heal();
  linger();
  EXPECT_THAT(failures(1, 1), ElementsAre(StartsWith("0: it is cut off")));
  EXPECT_THAT(failures(2, 1), ElementsAre(StartsWith("0: it is cut off")));
}

TEST_F(AcrossHosts, AStoppedNodeWithFullBuffersIsAliveUntilItIsKilled) {
  join();
  kill(nodes_[1].pid(), SIGSTOP);
  kill(nodes_[0].pid(), SIGUSR1);
  linger();
  EXPECT_THAT(failures(0, 0), IsEmpty());
  EXPECT_THAT(failures(2, 0), IsEmpty());
  kill(nodes_[1].pid(), SIGKILL);
  EXPECT_THAT(failures(0, 1), ElementsAre(StartsWith("1: its process ended")));
  EXPECT_THAT(failures(2, 1), ElementsAre(StartsWith("1: its process ended")));
}

}  // namespace
}  // namespace farside::testing
