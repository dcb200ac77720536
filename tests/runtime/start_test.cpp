// Whole programs, started in each way that a user may.

#include <gmock/gmock.h>
#include <unistd.h>

#include <deque>

#include "support/command.hpp"
#include "support/hosts.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

constexpr const char* kCounter = FARSIDE_BINARY_DIR "/examples/counter";
constexpr const char* kStencil = FARSIDE_BINARY_DIR "/examples/stencil";

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Words with(const Words& variables) { return Words{"env", "-u", "FARSIDE_FABRIC"} + variables; }

void expect_success(const Outcome& outcome, const std::string& output = {}) {
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr(output));
}

/// Starts the highest rank first. Returns the outcomes by rank.
std::vector<Outcome> run_from_rendezvous(const Hosts& hosts, const Words& command) {
  std::deque<Subprocess> nodes;
  for (int rank = hosts.size() - 1; rank >= 0; --rank) {
    const Words variables = with(
        {"FARSIDE_RANK=" + std::to_string(rank), "FARSIDE_SIZE=" + std::to_string(hosts.size()),
         "FARSIDE_RENDEZVOUS=host0:7000", "FARSIDE_SECRET=known to this test alone"});
    nodes.emplace_front(hosts.on(rank, variables + command));
  }
  std::vector<Outcome> outcomes;
  outcomes.reserve(nodes.size());
  for (Subprocess& node : nodes) outcomes.push_back(node.finish());
  return outcomes;
}

TEST(WithoutPmix, SeveralProcessesAreToldWhatToDo) {
  for (const Words& launcher :
       {Words{"SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=2"}, Words{"PMI_RANK=0", "PMI_SIZE=2"}}) {
    const Outcome outcome = run_command(with(launcher) + Words{kCounter});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("srun --mpi=pmix"), HasSubstr("FARSIDE_RENDEZVOUS")));
  }
}

TEST(BadSettings, AreReportedUnderTheNodesOwnRank) {
  for (const Words& variables :
       {Words{"SLURM_PROCID=2", "SLURM_STEP_NUM_TASKS=3"},
        Words{"FARSIDE_RANK=2", "FARSIDE_SIZE=3", "FARSIDE_RENDEZVOUS=no port"}}) {
    EXPECT_THAT(run_command(with(variables) + Words{kCounter}).err, HasSubstr("farside: rank 2: "));
  }
}

TEST(SecretFile, GivesTheSecretWithoutItsLineEnd) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  const Hosts hosts(1);  // for a port that nobody else has
  const Words job = with({"FARSIDE_SIZE=2", "FARSIDE_RENDEZVOUS=:7000"});
  Subprocess first(hosts.on(0, job + Words{"FARSIDE_RANK=0", "FARSIDE_SECRET=sesame", kStencil}));
  const auto join_with = [&](const std::string& path, const std::string& input) {
    return run_command(
        hosts.on(0, job + Words{"FARSIDE_RANK=1", "FARSIDE_SECRET_FILE=" + path, kStencil}), input);
  };
  const auto is_refused = HasSubstr("a readable file that holds 1 to 4096 bytes");
  EXPECT_THAT(join_with("/no/such/file", "").err, is_refused);
  EXPECT_THAT(join_with("/dev/stdin", "\n").err, is_refused);
  EXPECT_THAT(join_with("/dev/stdin", std::string(4097, 'x')).err, is_refused);
  EXPECT_THAT(join_with("/dev/stdin", "barley\n").err, HasSubstr("the secret is wrong"));
  expect_success(join_with("/dev/stdin", "sesame\r\n"));
  expect_success(first.finish(), "2 node(s)");
}

TEST(WithoutPmix, AnAllocationLeavesOtherWaysOfStartingAlone) {
  const Words step = with({"SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=2"});
  expect_success(run_command(step + Words{FARSIDE_COMMAND, "run", "-n", "3", kStencil}), "3 node");
  expect_success(run_command(step + Words{"FARSIDE_SIZE=1", kStencil}), "1 node");
  expect_success(run_command(with({"SLURM_PROCID=0", "SLURM_NTASKS=2", kStencil})), "1 node");
}

TEST(WithoutPmix, ARendezvousUsesTheLaunchersRanks) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  const Hosts hosts(1);  // for a port that nobody else has
  const Words step = with({"SLURM_STEP_NUM_TASKS=2", "FARSIDE_RENDEZVOUS=127.0.0.1:7000"});
  Subprocess other(hosts.on(0, step + Words{"SLURM_PROCID=1", kStencil}));
  expect_success(run_command(hosts.on(0, step + Words{"SLURM_PROCID=0", kStencil})),
                 "2 node(s) on shm");
  expect_success(other.finish());
}

TEST(ByHand, ANodeRaisesItsOwnLimitOnDescriptors) {
  const std::string script =
      "ulimit -Sn 12; for rank in 0 1 2 3 4 5; do FARSIDE_RANK=$rank $0 & done; wait";
  const Words job = with({"FARSIDE_SIZE=6", "FARSIDE_JOB=limit-" + std::to_string(getpid())});
  const Outcome outcome = run_command(job + Words{"bash", "-c", script, kStencil});
  expect_success(outcome, "6 node(s)");
  EXPECT_EQ(outcome.err, "");
}

TEST(AcrossHosts, SharedMemoryIsRefusedOnEveryNode) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  for (const Outcome& node : run_from_rendezvous(Hosts(2), {"FARSIDE_FABRIC=shm", kCounter})) {
    EXPECT_EQ(node.status, 1);
    EXPECT_THAT(node.err, HasSubstr("rank 0 is on host0 and rank 1 on host1"));
  }
}

constexpr const char* kWithMpi = FARSIDE_TEST_PROGRAMS "/with_mpi";

/// Open MPI keeps to shared memory and loopback, and its leaks are not this project's.
Words mpirun(const Words& arguments) {
  return with({"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_osc=sm",
               "OMPI_MCA_oob_tcp_if_include=lo", "ASAN_OPTIONS=detect_leaks=0", FARSIDE_MPIRUN,
               "--allow-run-as-root", "--oversubscribe"}) +
         arguments;
}

constexpr bool kHasMpi = !std::string_view(FARSIDE_MPIRUN).empty();
constexpr const char* kNoMpi = "needs Open MPI and PMIx";

class Mpirun : public ::testing::Test {
  void SetUp() override {
    if (!kHasMpi) GTEST_SKIP() << kNoMpi;
  }
};

class BesideMpi : public Mpirun, public ::testing::WithParamInterface<Words> {};

TEST_P(BesideMpi, AJobHasTheSameRanks) {
  const Outcome outcome = run_command(mpirun({"-n", "2", kWithMpi}) + GetParam());
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(lines_of(outcome.out), UnorderedElementsAre("0 of 2 on shm", "1 of 2 on shm"));
}

INSTANTIATE_TEST_SUITE_P(InAnyOrder, BesideMpi,
                         ::testing::Values(Words{"init", "join", "sum", "finish", "sum",
                                                 "finalize"},
                                           Words{"init", "join", "finalize", "sum", "finish"},
                                           Words{"join", "init", "sum", "finalize", "finish"},
                                           Words{"join", "init", "sum", "finish", "finalize"},
                                           Words{"join", "finish", "init", "sum", "finalize"},
                                           Words{"init", "finalize", "join", "sum", "finish"}));

TEST_F(Mpirun, AProgramRunsJobsOneAfterAnother) {
  const Outcome outcome =
      run_command(mpirun({"-n", "3", kWithMpi, "join", "sum", "finish", "join", "sum", "finish"}));
  expect_success(outcome, "2 of 3 on shm");
  EXPECT_EQ(lines_of(outcome.out).size(), 6);
}

TEST_F(Mpirun, AProcessThatNeverJoinsEndsTheWait) {
  const Outcome outcome = run_command(mpirun({"-n", "2", kWithMpi, "absent", "join"}));
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("not all of the launcher's 2 processes joined"));
}

TEST_F(Mpirun, FarsideRunMakesJobsOfItsOwn) {
  expect_success(run_command(mpirun({"-n", "2", FARSIDE_COMMAND, "run", "-n", "3", kStencil})),
                 "3 node");
}

#ifdef FARSIDE_HAVE_OFI
struct Example {
  std::string name;
  std::string output;

  [[nodiscard]] std::string path() const { return FARSIDE_BINARY_DIR "/examples/" + name; }
  friend std::ostream& operator<<(std::ostream& out, const Example& it) { return out << it.name; }
};

class OnThreeHosts : public ::testing::TestWithParam<Example> {};

TEST_P(OnThreeHosts, FromARendezvous) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  std::string output;
  for (const Outcome& node : run_from_rendezvous(Hosts(3), {GetParam().path()})) {
    expect_success(node);
    output += node.out;
  }
  EXPECT_THAT(output, HasSubstr(GetParam().output));
}

TEST_P(OnThreeHosts, UnderMpirun) {
  if (!kHasMpi) GTEST_SKIP() << kNoMpi;
  FARSIDE_SKIP_WITHOUT_HOSTS();
  const Hosts hosts(3);
  const Words command =
      mpirun({"--mca", "plm_rsh_agent", hosts.agent(), "--mca", "oob_tcp_if_include", "eth0",
              "--bind-to", "none", "--host", "host0,host1,host2", GetParam().path()});
  expect_success(run_command(hosts.on(0, command)), GetParam().output);
}

INSTANTIATE_TEST_SUITE_P(
    Examples, OnThreeHosts,
    ::testing::Values(Example{"counter", ""}, Example{"handoff_repaired", ""},
                      Example{"stencil", "3 node(s) on ofi: every cell equals the serial run's"},
                      Example{"replicated_log", "applied the same log"},
                      Example{"server", "priced 2000 orders"}));
#endif

}  // namespace
}  // namespace farside::testing
