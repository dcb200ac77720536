#include "membership/mesh.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "membership/test_job.hpp"
#include "runtime/options.hpp"
#include "support/hosts.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

/// Keeps what it hears, in order.
class RecordingNode : membership::Mesh::Listener {
 public:
  explicit RecordingNode(membership::JoinResult joined) : mesh(std::move(joined)) {
    mesh.start(*this);
  }
  ~RecordingNode() override { mesh.stop(); }

  [[nodiscard]] Words heard() const {
    const std::scoped_lock lock(mutex_);
    return heard_;
  }

  [[nodiscard]] bool comes_to_fail(const Ranks& ranks) const {
    return comes_true([&] { return mesh.failed() == ranks; });
  }

  membership::Mesh mesh;

 private:
  void note(Rank from, std::string_view what) {
    const std::scoped_lock lock(mutex_);
    heard_.push_back(std::to_string(from) + ": " + std::string(what));
  }

  void on_message(Rank from, std::string_view message) override { note(from, message); }
  std::string on_question(Rank /*from*/, std::string_view /*question*/) override { return "yes"; }
  void on_departure(Rank rank) override { note(rank, mesh.cause(rank)); }

  mutable std::mutex mutex_;
  Words heard_;
};

std::deque<RecordingNode> start_nodes(const TestJob& test_job) {
  std::deque<RecordingNode> members;
  for (membership::JoinResult& joined : test_job.join_all())
    members.emplace_back(std::move(joined));
  return members;
}

TEST(Mesh, EveryoneHearsOfAnExpulsion) {
  std::deque<RecordingNode> nodes = start_nodes(TestJob(3));
  nodes[2].mesh.evict(0, "it is slow");
  ASSERT_TRUE(nodes[2].comes_to_fail({0}));
  ASSERT_TRUE(nodes[1].comes_to_fail({0}));
  EXPECT_EQ(nodes[1].mesh.cause(0), "it is slow");
  ASSERT_TRUE(nodes[0].comes_to_fail({1, 2}));
  EXPECT_THAT(nodes[0].mesh.cause(1), HasSubstr("expelled this node: it is slow"));
  nodes[0].mesh.evict(1, "in return");
  EXPECT_EQ(nodes[2].mesh.ask(1, "there?"), "yes");
}

TEST(Mesh, TwoThatBlameEachOtherLoseOne) {
  std::deque<RecordingNode> nodes = start_nodes(TestJob(3));
  nodes[2].mesh.suspect(0, "gone");
  nodes[0].mesh.suspect(2, "gone");
  ASSERT_TRUE(comes_true([&] { return !nodes[1].mesh.failed().empty(); }));
  const Rank loser = nodes[1].mesh.failed()[0];
  ASSERT_TRUE(comes_true([&] { return nodes[loser].mesh.has_failed(1); }));
  EXPECT_EQ(nodes[1].mesh.ask(2 - loser, "there?"), "yes");
}

TEST(Mesh, LeavingIsNotFailing) {
  std::deque<RecordingNode> nodes = start_nodes(TestJob(3));
  nodes[2].mesh.say_goodbye();
  nodes.pop_back();
  nodes[0].mesh.await_departure(2);
  nodes[0].mesh.suspect(2, "gone");
  EXPECT_THAT(nodes[0].mesh.failed(), IsEmpty());
  nodes.pop_back();
  EXPECT_TRUE(nodes[0].comes_to_fail({1}));
}

TEST(Mesh, MessagesAndGoodbyesKeepTheirOrderWhileTheForwardersLeave) {
  constexpr Rank kSize = 24;
  std::deque<RecordingNode> nodes = start_nodes(TestJob(kSize, ""));
  for (Rank rank = 1; rank < kSize; ++rank) {
    nodes[rank].mesh.multicast_soon(nodes[rank].mesh.all_ranks(), "first");
    nodes[rank].mesh.send(0, "second");
    nodes[rank].mesh.multicast(Ranks{0, 11}, "third");
    nodes[rank].mesh.say_goodbye();
  }
  for (Rank rank = 1; rank < kSize; ++rank) {
    const std::string from = std::to_string(rank) + ": ";
    Words heard;
    ASSERT_TRUE(comes_true([&] {
      heard = nodes[0].heard();
      std::erase_if(heard, [&](const std::string& line) { return !line.starts_with(from); });
      return heard.size() >= 4 || (!heard.empty() && heard.back().ends_with("job"));
    }));
    EXPECT_THAT(heard, ElementsAre(from + "first", from + "second", from + "third",
                                   from + "it has left the job"));
  }
}

TEST(Mesh, ANodeThatIsStartedAgainIsToldWhyItCannotJoin) {
  const TestJob over_tcp(3);
  const TestJob local(3, "");
  std::vector<std::deque<RecordingNode>> jobs;
  std::vector<std::future<membership::JoinResult>> latecomers;
  jobs.reserve(2);
  for (const TestJob* test_job : {&over_tcp, &local}) {
    jobs.push_back(start_nodes(*test_job));
    jobs.back().pop_back();
    jobs.back()[0].mesh.await_departure(2);
    latecomers.push_back(test_job->start(1));
    latecomers.push_back(test_job->start(2));
  }
  for (std::size_t job = 0; job < 2; ++job) {
    EXPECT_THAT(thrown<UsageError>([&] { latecomers[2 * job].get(); }),
                HasSubstr("running, and has a rank 1 already"));
    EXPECT_THAT(thrown<UsageError>([&] { latecomers[2 * job + 1].get(); }),
                HasSubstr("running without rank 2 (it ended without leaving the job)"));
    EXPECT_EQ(jobs[job][0].mesh.ask(1, "there?"), "yes");
  }
}

TEST(Mesh, ANodeThatHasLeftWaitsForTheNextJob) {
  const TestJob test_job(2);
  std::deque<RecordingNode> nodes = start_nodes(test_job);
  nodes[1].mesh.say_goodbye();
  nodes.pop_back();
  auto early = test_job.start(1);
  EXPECT_EQ(early.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  nodes.clear();
  EXPECT_EQ(test_job.start(0).get().node_infos.at(1), "info 1");
}

// In a ring of six, rank 3 is the only one that is no neighbour of rank 0.
TEST(Mesh, AQuestionGetsPastStoppedForwarders) {
  const TestJob test_job(6, "");
  const JobOptions options = {.name = test_job.request(0).job,
                              .size = 6,
                              .failure_timeout = std::chrono::milliseconds(800)};
  std::deque<Subprocess> others;
  for (Rank rank = 1; rank < 6; ++rank) {
    others.emplace_back(Words{"env", "FARSIDE_JOB=" + options.name, "FARSIDE_SIZE=6",
                              "FARSIDE_RANK=" + std::to_string(rank),
                              "FARSIDE_FAILURE_TIMEOUT_MS=800",
                              FARSIDE_TEST_PROGRAMS "/mesh_node"});
  }
  membership::JoinRequest request = runtime::join_request_of(options);
  RecordingNode node(membership::join(request));
  for (const Rank rank : {1, 2, 4, 5}) {
    const pid_t process = others[rank - 1].pid();
    others[rank - 1].await_lines(1);
    kill(process, SIGSTOP);
    ASSERT_TRUE(comes_true([&] { return process_state(process) == 'T'; }));
  }
  EXPECT_EQ(node.mesh.ask(3, "there?"), "");
  EXPECT_TRUE(comes_true([&] { return !node.mesh.is_running(2); }));
  kill(others[2].pid(), SIGKILL);  // and a death needs no vote
  EXPECT_TRUE(node.comes_to_fail({3}));
  kill(others[1].pid(), SIGCONT);
  EXPECT_TRUE(comes_true([&] { return node.mesh.is_running(2); }));
}

TEST(Mesh, AForkedChildKeepsNoConnectionOrStatusPipeOpen) {
  std::vector<membership::JoinResult> results = TestJob(2).join_all();
  std::array<int, 2> status = {};
  ASSERT_EQ(pipe2(status.data(), O_NONBLOCK), 0);
  const base::Descriptor launcher(status[0]);
  pid_t child = 0;
  {
    const base::Descriptor node(status[1]);
    const base::KeptFromChildren kept(node.get());
    child = fork();
    if (child == 0) _exit(pause());
  }
  EXPECT_TRUE(comes_true([&] { return read(launcher.get(), status.data(), 1) == 0; }));
  RecordingNode survivor(std::move(results[0]));
  results.clear();
  EXPECT_TRUE(survivor.comes_to_fail({1}));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

/// Three nodes, each on a host of its own.
class MeshAcrossHosts : public ::testing::Test {
 protected:
  void SetUp() override {
    FARSIDE_SKIP_WITHOUT_HOSTS();
    hosts_ = std::make_unique<Hosts>(3);
  }

  [[nodiscard]] Words node(int rank, const std::string& secret) const {
    return hosts_->on(rank, {"FARSIDE_RANK=" + std::to_string(rank), "FARSIDE_SIZE=3",
                             "FARSIDE_RENDEZVOUS=host0:7000", "FARSIDE_SECRET=" + secret,
                             "FARSIDE_FAILURE_TIMEOUT_MS=" + std::to_string(failure_timeout_ms_),
                             FARSIDE_TEST_PROGRAMS "/mesh_node"});
  }

  void join() {
    for (int rank = 2; rank >= 0; --rank) nodes_.emplace_front(node(rank, "a secret"));
    for (int rank = 0; const Subprocess& each : nodes_) {
      ASSERT_EQ(each.await_lines(1)[0], "joined at " + Hosts::address(rank++));
    }
  }

  Words departures(std::size_t rank, std::size_t at_least) {
    const Words lines = nodes_[rank].await_lines(1 + at_least);
    return {lines.begin() + 1, lines.end()};
  }

  /// Long enough for a false verdict to show.
  static void linger() { std::this_thread::sleep_for(std::chrono::seconds(2)); }

  int failure_timeout_ms_ = 1500;
  std::unique_ptr<Hosts> hosts_;
  std::deque<Subprocess> nodes_;
};

TEST_F(MeshAcrossHosts, ASecretIsNeeded) {
  for (const int rank : {0, 1}) {
    EXPECT_THAT(run_command(node(rank, "")).out, HasSubstr("needs a secret"));
  }
}

/// Rank 5 dies with all its neighbours, and the dead are the majority.
TEST_F(MeshAcrossHosts, AllNodesOfAHostMayDieAtOnce) {
  for (int rank = 0; rank < 8; ++rank) {
    nodes_.emplace_back(hosts_->on(
        rank < 3 ? 0 : 1,
        {"FARSIDE_RANK=" + std::to_string(rank), "FARSIDE_SIZE=8", "FARSIDE_RENDEZVOUS=host0:7000",
         "FARSIDE_SECRET=a secret", FARSIDE_TEST_PROGRAMS "/mesh_node"}));
  }
  for (const Subprocess& each : nodes_) ASSERT_THAT(each.await_lines(1)[0], StartsWith("joined"));
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (std::size_t rank = 3; rank < nodes_.size(); ++rank) kill(nodes_[rank].pid(), signal);
  }
  for (std::size_t rank = 0; rank < 3; ++rank) {
    EXPECT_THAT(departures(rank, 5), Each(HasSubstr("its process ended")));
  }
}

TEST_F(MeshAcrossHosts, ACutBetweenTwoLosesOne) {
  join();
  hosts_->cut(0, 2);
  const Words lost = departures(1, 1);
  EXPECT_THAT(lost, ElementsAre(HasSubstr("cut off")));
  const std::size_t loser = lost[0].starts_with("2") ? 2 : 0;  // 2, unless 0 was starved
  EXPECT_THAT(departures(loser, 2), ::testing::Contains(HasSubstr("expelled this node")));
  EXPECT_THAT(departures(2 - loser, 1), SizeIs(1));
  EXPECT_THAT(departures(1, 1), SizeIs(1));
}

TEST_F(MeshAcrossHosts, ANodeCutOffFromAllFailsAndTakesNobodyWithIt) {
  join();
  hosts_->isolate(0);
  EXPECT_THAT(departures(0, 2), Each(HasSubstr("cut off from the majority")));
  hosts_->heal();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_THAT(departures(1, 1), ElementsAre(StartsWith("0: it is cut off")));
  EXPECT_THAT(departures(2, 1), ElementsAre(StartsWith("0: it is cut off")));
}

/// The peers write their goodbyes before a heartbeat has shown them that the links are broken.
TEST_F(MeshAcrossHosts, GoodbyesOutlastAFirewallThatResetsConnections) {
  failure_timeout_ms_ = 60'000;
  join();
  const Outcome firewall = run_command(hosts_->on(
      2, {"nft",
          "add table ip wall; add chain ip wall in { type filter hook input priority 0; }; "
          "add rule ip wall in ip protocol tcp reject with tcp reset"}));
  if (firewall.status != 0) GTEST_SKIP() << "nftables cannot reject here: " << firewall.err;
  for (const std::size_t rank : {0, 1}) kill(nodes_[rank].pid(), SIGUSR2);
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  ASSERT_EQ(run_command(hosts_->on(2, {"nft", "delete table ip wall"})).status, 0);
  EXPECT_THAT(departures(2, 2),
              UnorderedElementsAre("0: it has left the job", "1: it has left the job"));
  for (const std::size_t rank : {0, 1}) EXPECT_EQ(nodes_[rank].finish().status, 0);
}

TEST_F(MeshAcrossHosts, AStoppedNodeWithFullBuffersIsAliveUntilItIsKilled) {
  join();
  kill(nodes_[1].pid(), SIGSTOP);
  kill(nodes_[0].pid(), SIGUSR1);
  linger();
  EXPECT_THAT(departures(0, 0), IsEmpty());
  EXPECT_THAT(departures(2, 0), IsEmpty());
  kill(nodes_[1].pid(), SIGKILL);
  EXPECT_THAT(departures(0, 1), ElementsAre(StartsWith("1: its process ended")));
  EXPECT_THAT(departures(2, 1), ElementsAre(StartsWith("1: its process ended")));
}

TEST_F(MeshAcrossHosts, AStoppedNodeWithFullBuffersIsLostOnceItIsCutOff) {
  join();
  kill(nodes_[1].pid(), SIGSTOP);
  kill(nodes_[0].pid(), SIGUSR1);
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  hosts_->cut(0, 1);
  EXPECT_THAT(departures(2, 1), ElementsAre(StartsWith("1: it is cut off")));
}

}  // namespace
}  // namespace farside::testing
