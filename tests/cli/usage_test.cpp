#include "cli/launching.hpp"
#include "farside/job.hpp"

namespace farside::testing {
namespace {

/// Runs `line` in an empty folder of its own.
Outcome run_in_scratch(const std::string& line) {
  return run_shell(R"(d=$(mktemp -d) && trap 'rm -r "$d"' EXIT && cd "$d" && )" + line);
}

TEST(Usage, VersionIsTheLibrarys) {
  const Outcome outcome = run_farside({"--version"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "farside " + std::string(version()) + "\n");
}

TEST(Usage, HelpGoesToStandardOutput) {
  EXPECT_NE(run_farside({"--help"}).out.find("Start a job"), std::string::npos);
  const Outcome outcome = run_farside({"run", "--help"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_NE(outcome.out.find("farside run [OPTIONS] [--] PROGRAM"), std::string::npos) << outcome;
}

TEST(Usage, MistakesAreNamed) {
  EXPECT_EQ(run_farside({}).status, 2);
  EXPECT_TRUE(ends_with(run_farside({"walk"}), 2, {"'walk'", "--help"}));
  EXPECT_TRUE(ends_with(run_farside({"run", "true"}), 2, {"--nodes", "required"}));
  EXPECT_TRUE(ends_with(run_farside({"run", "-n"}), 2, {"--nodes"}));
  EXPECT_TRUE(ends_with(run_farside({"run", "-n", "2"}), 2, {"name a program"}));
  EXPECT_TRUE(ends_with(run_farside({"run", "-n", "2", "--fast", "true"}), 2, {"--fast"}));
  EXPECT_TRUE(ends_with(run_farside({"run", "-n2", "--fabric=air", "true"}), 2, {"air", "shm"}));
}

TEST(Usage, TheNumberOfNodesHasLimits) {
  for (const char* size : {"0", "-1", "1025", "two", "2x", "99999999999999999999"}) {
    EXPECT_TRUE(ends_with(run_farside({"run", "-n", size, "true"}), 2, {size, "1 to 1024"}));
  }
}

TEST(Usage, AProgramThatCannotRunGetsARemedy) {
  const auto run = [](const std::string& setup, const std::string& program) {
    return run_in_scratch(setup + "; farside run -n 3 " + program);
  };
  EXPECT_TRUE(ends_with(run(":", "./p"), 2, {"'./p'", "no such program", "build it"}));
  EXPECT_TRUE(ends_with(run(":", "no-such-p"), 2, {"'no-such-p'", "PATH"}));
  EXPECT_TRUE(ends_with(run("touch my-p; chmod +x my-p", "my-p"), 2, {"write ./my-p"}));
  EXPECT_TRUE(ends_with(run("mkdir p", "./p"), 2, {"folder"}));
  EXPECT_TRUE(ends_with(run("touch p", "./p"), 2, {"not executable", "chmod +x"}));
  EXPECT_TRUE(ends_with(run("echo junk >p; chmod +x p", "./p"), 2, {"not a program"}));
  EXPECT_TRUE(ends_with(run("echo '#!/no/sh' >p; chmod +x p", "./p"), 2, {"interpreter"}));
}

TEST(Usage, ArgumentsReachTheProgramUntouched) {
  const Words words = {"-n", "--help", "--", "[a,b]", "", "two words", "$HOME;*"};
  for (Words command : {Words{"run", "-n", "1"}, Words{"run", "--nodes=1", "--"}}) {
    command.insert(command.end(), {"printf", "%s\n"});
    command.insert(command.end(), words.begin(), words.end());
    EXPECT_EQ(lines_of(run_farside(command).out), words);
  }
}

TEST(Usage, TheSoftLimitOnFilesIsRaisedAndTheHardOneExplained) {
  EXPECT_EQ(lines_of(run_shell("ulimit -Sn 32; farside run -n 40 echo hi").out).size(), 40U);
  EXPECT_TRUE(ends_with(run_shell("ulimit -n 32; farside run -n 40 true"), 2, {"ulimit -Hn"}));
}

TEST(Usage, NodesLearnTheirPlaceFromTheEnvironment) {
  EXPECT_EQ(run_shell("farside run -n 2 --fabric shm sh -c "
                      "'echo $FARSIDE_RANK $FARSIDE_SIZE $FARSIDE_FABRIC' | sort")
                .out,
            "0 2 shm\n1 2 shm\n");
  const Words first = lines_of(run_command(script_job(2, "echo $FARSIDE_JOB")).out);
  const Words second = lines_of(run_command(script_job(1, "echo $FARSIDE_JOB")).out);
  EXPECT_EQ(first.at(0), first.at(1));
  EXPECT_NE(first.at(0), second.at(0));
}

}  // namespace
}  // namespace farside::testing
