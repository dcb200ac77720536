#include "membership/faults/trial.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <sstream>

namespace farside::testing {
namespace {

std::vector<Words> commands_of(const Trial::Plan& plan) {
  Words command = plan.environment;
  command.insert(command.end(), {FARSIDE_TEST_PROGRAMS "/fault_node", plan.workload});
  command.insert(command.end(), plan.arguments.begin(), plan.arguments.end());
  std::vector<Words> commands(plan.size, command);
  for (const auto& [rank, argument] : plan.own_argument) commands[rank].push_back(argument);
  return commands;
}

}  // namespace

const Words& Trial::workloads() {
  static const Words names = lines_of(run_command({FARSIDE_TEST_PROGRAMS "/fault_node"}).out);
  return names;
}

Trial::Plan Trial::plan(const std::string& fabric, Choices& choices) {
  return {fabric, workloads().at(choices.seed() % workloads().size()), 3 + choices.below(2)};
}

Trial::Trial(const Plan& plan)
    : plan_(plan),
      cluster_(plan.fabric, commands_of(plan)),
      had_failed_(::testing::Test::HasFailure()) {}

Trial::~Trial() {
  if (had_failed_ || !::testing::Test::HasFailure()) return;
  std::cout << plan_.workload + " on " + plan_.fabric + " " +
                   ::testing::PrintToString(plan_.own_argument) + transcript(outcomes_) + "\n";
}

std::vector<NodeEvent> Trial::events(Rank rank, const std::string& kind) const {
  std::vector<NodeEvent> found;
  for (const std::string& line :
       outcomes_.empty() ? cluster_.lines(rank) : lines_of(outcomes_[rank].out)) {
    if (!line.starts_with(kind + ' ')) continue;
    std::istringstream words(line.substr(kind.size()));
    Clock::rep ticks = 0;
    std::string details;
    std::getline(words >> ticks >> std::ws, details);
    found.push_back({Clock::time_point(Clock::duration(ticks)), details});
  }
  return found;
}

void Trial::await_work(const Ranks& team) const {
  std::string name;
  for (const Rank rank : team) name += std::to_string(rank) + '-';
  const auto works = [&](Rank rank) {
    return std::ranges::count(events(rank, "works"), name, &NodeEvent::details) != 0;
  };
  const auto has_ended = [&](Rank rank) { return cluster_.has_ended(rank); };
  comes_true(
      [&] { return std::ranges::all_of(team, works) || std::ranges::any_of(team, has_ended); });
  EXPECT_TRUE(std::ranges::all_of(team, works)) << "the team " << name << " does not work";
}

void Trial::finish() {
  for (Rank rank = 0; rank < plan_.size; ++rank) {
    if (!events(rank, "works").empty()) cluster_.signal(rank, SIGUSR1);  // it is listening
  }
  outcomes_ = cluster_.finish();
  for (Rank rank = 0; rank < plan_.size; ++rank) {
    EXPECT_THAT(outcomes_[rank].status, ::testing::AnyOf(0, 1, 128 + SIGKILL)) << "rank " << rank;
    for (const NodeEvent& wrong : events(rank, "wrong")) ADD_FAILURE() << wrong.details;
  }
}

void Trial::expect_survival(Rank victim, Clock::time_point fault, Delays& delays) const {
  const std::string blame = std::to_string(victim) + " rank " + std::to_string(victim);
  for (const Rank rank : cluster_.all_but({victim})) {
    SCOPED_TRACE("rank " + std::to_string(rank));
    EXPECT_EQ(outcomes_[rank].status, 0);
    const std::vector<NodeEvent> losses = events(rank, "lost");
    ASSERT_FALSE(losses.empty());
    for (const NodeEvent& loss : losses) {
      EXPECT_THAT(loss.details, ::testing::MatchesRegex(blame + " .*[a-z]+ [a-z]+.*"));
    }
    EXPECT_GE(losses.front().when, fault);
    EXPECT_LT(losses.front().when, fault + kGenerousDelay);
    delays.add(losses.front().when - fault);
  }
}

void Trial::expect_no_loss() const {
  for (Rank rank = 0; rank < plan_.size; ++rank) {
    EXPECT_EQ(outcomes_[rank].status, 0) << "rank " << rank;
    for (const NodeEvent& loss : events(rank, "lost")) ADD_FAILURE() << loss.details;
  }
}

}  // namespace farside::testing
