#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/system.hpp"
#include "cli/bench/run_self.hpp"
#include "cli/command.hpp"
#include "cli/doctor/diagnosis.hpp"
#include "cli/doctor/machine.hpp"
#include "cli/doctor/pairs.hpp"
#include "farside/error.hpp"
#include "runtime/fabric_choice.hpp"
#include "runtime/join.hpp"
#include "runtime/options.hpp"

namespace farside::cli {
namespace {

using doctor::Diagnosis;
using doctor::Finding;
using enum Finding::Level;

constexpr int kMaxSeconds = 3600;
constexpr int kPairsPerJoin = 6;  ///< Joining may take as long as this many pairs.

constexpr const char* kDoctorFooter = R"(Examples:
  farside doctor                                   examine this machine
  mpirun --host a,b,c farside doctor               test every pair of hosts

Exit status: 0 no test failed, 1 a self-test or a pair failed, 2 bad usage.)";

/// `farside doctor`: examines this machine or, under a launcher, tests every pair of nodes.
class DoctorCommand final : public Command {
 public:
  Syntax syntax() override {
    return {.name = "doctor",
            .summary = "Explain this machine's fabrics; under a launcher, test every pair of nodes",
            .options = {{"--json", &json_, "Print one JSON object"},
                        {"--seconds", &seconds_, "The time limit for one pair (default: 10)", "S"}},
            .footer = kDoctorFooter};
  }

  ExitStatus execute() override {
    if (seconds_ < 1 || seconds_ > kMaxSeconds) {
      throw UsageError(fmt::format("--seconds takes 1 to {}, not {}", kMaxSeconds, seconds_));
    }
    const Diagnosis diagnosis = runtime::was_launched() ? examine_job() : examine_machine();
    if (diagnosis.findings.empty()) return ExitStatus::kDone;  // only rank 0 prints
    fmt::print("{}", json_ ? to_json(diagnosis) : to_text(diagnosis));
    if (std::fflush(stdout) != 0) base::throw_system_error("write the results");
    return diagnosis.has_failure() ? ExitStatus::kFailed : ExitStatus::kDone;
  }

 private:
  [[nodiscard]] Diagnosis examine_machine() const {
    const doctor::Examination rdma = doctor::examine_rdma_and_limits();
    const doctor::Examination ofi = doctor::examine_ofi();
    doctor::Findings all = rdma.findings;
    all.insert(all.end(), ofi.findings.begin(), ofi.findings.end());
    all.push_back(
        {kOk, "model",
         fmt::format("{} --model global-atomics, since a CPU carries out each remote atomic",
                     ofi.fabric_is_usable ? "shm and ofi give" : "shm gives")});
    all.push_back(doctor::examine_pmix());
    all.push_back(self_test("shm"));
    if (rdma.fabric_is_usable) all.push_back(self_test("verbs"));
    if (ofi.fabric_is_usable) all.push_back(self_test("ofi"));
    return {all};
  }

  /// Tests a fabric in a job of two processes, so that a driver that hangs or crashes takes only
  /// them with it.
  [[nodiscard]] Finding self_test(const std::string& fabric) const {
    const bench::ChildResult job =
        bench::run_self({"run", "-n", "2", "--fabric", fabric, "--", bench::own_executable(),
                         "doctor", "--json", "--seconds", std::to_string(seconds_)});
    std::string error = job.output.empty() ? "" : doctor::first_failure_in(job.output);
    if (error.empty() && job.status != ExitStatus::kDone) error = "see standard error";
    if (!error.empty()) {
      return {kFailure, "self-test", fabric + " fails: " + error,
              doctor::remedy_for_fabric(fabric)};
    }
    return {kOk, "self-test", fabric + " passes: puts, gets, atomics and a bulk transfer"};
  }

  [[nodiscard]] Diagnosis examine_job() const {
    doctor::Findings problems = doctor::examine_rdma_and_limits().findings;
    std::erase_if(problems, [](const Finding& one) { return one.level != kProblem; });
    runtime::Joined joined = join_job();
    const Rank size = joined.control_plane.size;
    if (size > doctor::kMaxTestedNodes) {
      throw UsageError(fmt::format("the doctor tests at most {} nodes, not {}; start one a host",
                                   doctor::kMaxTestedNodes, size));
    }
    Diagnosis diagnosis = {{{kOk, "fabric", joined.fabric.name + ": " + joined.fabric.reason}},
                           joined.fabric.name};
    for (const std::string& info : joined.control_plane.node_infos) {
      diagnosis.hosts.push_back(runtime::decode_node_info(info).host_name);
    }
    std::signal(SIGALRM, SIG_DFL);
    alarm(static_cast<unsigned>(seconds_ * (size + 5)));  // for a driver that never returns
    diagnosis.nodes = doctor::test_pairs(std::move(joined.control_plane), joined.fabric.open,
                                         std::chrono::seconds(seconds_), problems);
    alarm(0);
    if (diagnosis.nodes.empty()) return {};
    add_pair_findings(diagnosis);
    return diagnosis;
  }

  [[nodiscard]] runtime::Joined join_job() const try {
    return runtime::join({.join_timeout = std::chrono::seconds(kPairsPerJoin * seconds_)});
  } catch (const farside::UsageError& error) {
    throw UsageError(error.what());
  }

  bool json_ = false;
  int seconds_ = 10;
};

}  // namespace

std::unique_ptr<Command> make_doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace farside::cli
