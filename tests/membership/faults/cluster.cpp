#include "membership/faults/cluster.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <sstream>

#include "farside/job.hpp"

namespace farside::testing {

using std::to_string;

Words Cluster::fabrics() {
  const std::optional<std::string> forced = base::environment("FARSIDE_FABRIC");
  return forced ? Words{*forced} : Words{"shm", "ofi"};
}

std::optional<std::string> Cluster::obstacle(const std::string& fabric) {
  if (std::ranges::count(fabrics(), fabric) == 0) return "FARSIDE_FABRIC names another fabric";
  if (std::ranges::count(fabric_names(), fabric) == 0) return "this build lacks " + fabric;
  return fabric == "ofi" ? Hosts::obstacle() : std::nullopt;
}

Cluster::Cluster(const std::string& fabric, const std::vector<Words>& commands) {
  static std::atomic<int> jobs = 0;
  name_ = "faults-" + to_string(getpid()) + "-" + to_string(++jobs) + "-job";
  const auto count = static_cast<Rank>(commands.size());
  if (fabric == "ofi") hosts_.emplace(count);

  for (Rank rank = 0; rank < count; ++rank) {
    Words words = {"setpriv", "--pdeathsig=KILL", "env", "FARSIDE_JOB=" + name_};
    words.push_back("FARSIDE_FABRIC=" + fabric);
    words.push_back("FARSIDE_RANK=" + to_string(rank));
    words.push_back("FARSIDE_SIZE=" + to_string(count));
    if (hosts_) {
      words.push_back("FARSIDE_RENDEZVOUS=" + Hosts::address(0) + ":7000");
      words.emplace_back("FARSIDE_FAILURE_TIMEOUT_MS=2000");
      words.push_back("FARSIDE_SECRET=known-to-all-of-" + name_);
    }
    words.insert(words.end(), commands[rank].begin(), commands[rank].end());
    pids_.push_back(nodes_.emplace_back(hosts_ ? hosts_->on(rank, words) : words).pid());
  }
}

Ranks Cluster::all_but(const Ranks& some) const {
  Ranks others;
  for (Rank rank = 0; rank < size(); ++rank) {
    if (std::ranges::count(some, rank) == 0) others.push_back(rank);
  }
  return others;
}

void Cluster::signal(Rank rank, int signal) const { kill(pids_[rank], signal); }

void Cluster::stop(Rank rank) const {
  signal(rank, SIGSTOP);
  EXPECT_TRUE(comes_true([&] { return process_state(pids_[rank]) == 'T' || has_ended(rank); }));
}

std::vector<Outcome> Cluster::finish() {
  const Ranks all = all_but({});
  comes_true([&] { return std::ranges::all_of(all, [&](Rank rank) { return has_ended(rank); }); });
  for (const Rank rank : all) EXPECT_TRUE(has_ended(rank)) << "rank " << rank << " hangs";
  for (const Rank rank : all) {
    if (!has_ended(rank)) signal(rank, SIGKILL);
  }
  std::vector<Outcome> outcomes;
  outcomes.reserve(nodes_.size());
  for (Subprocess& node : nodes_) outcomes.push_back(node.finish());
  expect_nothing_left();
  return outcomes;
}

void Cluster::expect_nothing_left() const {
  for (const pid_t group : pids_) EXPECT_NE(kill(-group, 0), 0) << "a node's child is left";
  if (!hosts_) {
    const Outcome names = run_command({"sh", "-c", "ls /dev/shm /tmp; cat /proc/net/unix"});
    EXPECT_EQ(names.out.find(name_), std::string::npos) << "a segment or a socket is left";
    return;
  }
  EXPECT_THAT(hosts_->processes(), ::testing::IsEmpty());
  for (Rank host = 0; host < size(); ++host) {
    EXPECT_EQ(run_command(hosts_->on(host, {"ls", "-A", "--ignore=hosts", "/dev/shm"})).out, "");
  }
}

std::string transcript(const std::vector<Outcome>& outcomes) {
  constexpr std::size_t kMostBytes = 1500;
  std::ostringstream text;
  for (std::size_t rank = 0; rank < outcomes.size(); ++rank) {
    const auto& [status, out, err] = outcomes[rank];
    text << "\n== rank " << rank << ", status " << status << "\n"
         << out.substr(out.size() - std::min(out.size(), kMostBytes)) << err;
  }
  return text.str();
}

}  // namespace farside::testing
