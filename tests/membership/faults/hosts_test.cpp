#include "support/hosts.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

namespace farside::testing {
namespace {

/// Nothing listens on the hosts, so one that is reached refuses.
bool reaches(const Hosts& hosts, int from, int to, const std::string& seconds) {
  const std::string connect = ": </dev/tcp/" + Hosts::name(to) + "/9";
  return run_command(hosts.on(from, {"LC_ALL=C", "timeout", seconds, "bash", "-c", connect}))
             .err.find("refused") != std::string::npos;
}

TEST(Hosts, CutOnlyThePairThatIsNamedUntilItHeals) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  const Hosts hosts(3);
  hosts.cut(0, 1);
  EXPECT_FALSE(reaches(hosts, 1, 0, "0.2"));
  EXPECT_TRUE(reaches(hosts, 0, 2, "30"));
  EXPECT_TRUE(reaches(hosts, 2, 1, "30"));
  hosts.isolate(2);
  EXPECT_FALSE(reaches(hosts, 0, 2, "0.2"));
  hosts.heal();
  EXPECT_TRUE(reaches(hosts, 0, 1, "30"));
}

TEST(Hosts, ReachEachOtherThroughTheAgent) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  const Hosts hosts(2);
  EXPECT_EQ(run_command(hosts.on(0, {"sh", "-c", hosts.agent() + " host1 hostname"})).out,
            "host1\n");
}

TEST(Hosts, EndWhatRunsOnThemWhenTheTestIsKilled) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const base::Descriptor from_child(ends[0]);
  const base::Descriptor to_parent(ends[1]);
  if (fork() == 0) {
    const Hosts hosts(1);
    run_command(hosts.on(0, {"setsid", "--fork", "sleep", "100"}));
    const std::vector<pid_t> strays = hosts.processes();
    const pid_t stray = strays.empty() ? 0 : strays.front();
    std::ignore = write(to_parent.get(), &stray, sizeof stray);
    raise(SIGKILL);
  }
  pid_t stray = 0;
  ASSERT_EQ(read(from_child.get(), &stray, sizeof stray), sizeof stray);
  ASSERT_NE(stray, 0);
  EXPECT_TRUE(comes_true([&] { return process_state(stray) == 'X'; }));
}

}  // namespace
}  // namespace farside::testing
