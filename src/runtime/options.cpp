#include "runtime/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>

#include "base/address.hpp"
#include "base/signals.hpp"
#include "base/system.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"
#include "membership/pmix/client.hpp"

namespace farside::runtime {
namespace {

/// The environment variables in which a launcher gives the rank and the size.
struct LauncherVariables {
  const char* rank;
  const char* size;
};

/// Slurm comes last, since mpirun runs inside it. Its SLURM_NTASKS would not do: a batch script has
/// that too, and what the script starts without srun is a job of one node.
constexpr std::array kLaunchers = {
    LauncherVariables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    LauncherVariables{"PMI_RANK", "PMI_SIZE"},
    LauncherVariables{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

bool is_set(const char* variable) { return base::environment(variable).has_value(); }

bool has_rank_variables() { return is_set("FARSIDE_RANK") || is_set("FARSIDE_SIZE"); }

bool offers_pmix() { return is_set("PMIX_NAMESPACE") && is_set("PMIX_RANK"); }

const LauncherVariables* find_launcher() {
  const auto* found = std::ranges::find_if(kLaunchers, [](const LauncherVariables& names) {
    return is_set(names.rank) && is_set(names.size);
  });
  return found == kLaunchers.end() ? nullptr : found;
}

void take_rank_from_variables(const LauncherVariables& names, JobOptions& options) {
  options.size = base::environment_number(names.size, 1, limits::kMaxNodes);
  options.rank = base::environment_number(names.rank, 0, limits::kMaxNodes - 1);
}

void take_rank_from_pmix([[maybe_unused]] JobOptions& options) {
#ifdef FARSIDE_HAVE_PMIX
  if (!offers_pmix()) throw ResourceError("the launcher offers no PMIx");
  options.rank = membership::pmix::rank();
  options.size = membership::pmix::size();
#else
  throw ResourceError("this build has no PMIx, which needs libpmix-dev");
#endif
}

constexpr std::size_t kMaxJobNameBytes = 48;
constexpr std::size_t kMaxSecretBytes = 4096;

/// Below this, an acknowledgement that TCP merely delays would look like a broken link.
constexpr std::chrono::milliseconds kShortestFailureTimeout(500);

/// Longer than any job runs, and far from overflowing a clock.
constexpr std::chrono::milliseconds kLongestTimeout = std::chrono::years(10);

void check_range(std::string_view what, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value >= least && value <= most) return;
  throw UsageError(
      fmt::format("{} {} is out of range; use one from {} to {}", what, value, least, most));
}

void check_name(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (!name.empty() && name.size() <= kMaxJobNameBytes && std::ranges::all_of(name, allowed))
    return;
  throw UsageError(
      fmt::format("\"{}\" cannot name a job; set JobOptions::name or FARSIDE_JOB to 1 to {} "
                  "letters, digits, '-' and '_', or use `farside run`",
                  name, kMaxJobNameBytes));
}

void fill(std::optional<Rank>& option, const char* variable, Rank least, Rank most) {
  if (option) return;
  if (const auto value = base::environment_number(variable, least, most)) {
    option = static_cast<Rank>(*value);
  }
}

void fill(std::string& option, const char* variable) {
  if (option.empty()) option = base::environment(variable).value_or("");
}

/// Takes an unset duration from `variable`, or else from `usual`, and checks that it is in range.
void complete_duration(std::optional<std::chrono::milliseconds>& option, const char* name,
                       const char* variable, std::chrono::milliseconds least,
                       std::chrono::milliseconds usual) {
  const std::int64_t most = kLongestTimeout.count();
  if (!option) {
    option.emplace(base::environment_number(variable, least.count(), most).value_or(usual.count()));
  }
  option = std::min(*option, kLongestTimeout);
  check_range(name, option->count(), least.count(), most);
}

void complete_reports(JobOptions& options) {
  complete_duration(options.report_after, "report_after", "FARSIDE_REPORT_AFTER_MS", {},
                    std::chrono::minutes(1));
  if (!options.report_signal) {
    // FARSIDE_REPORT_SIGNAL is ignored if the program has its own handler for that signal.
    const int signal = base::report_signal_from_environment().value_or(0);
    options.report_signal = signal != 0 && base::program_handles(signal) ? 0 : signal;
  }
  base::check_report_signal(*options.report_signal);
}

std::string read_secret(const std::string& path) {
  std::string secret(kMaxSecretBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  secret.resize(static_cast<std::size_t>(file.read(secret.data(), std::ssize(secret)).gcount()));
  const bool too_long = secret.size() > kMaxSecretBytes;
  secret.erase(secret.find_last_not_of("\r\n") + 1);
  if (!secret.empty() && !too_long) return secret;
  throw UsageError(fmt::format(
      "FARSIDE_SECRET_FILE is \"{}\"; set it to a readable file that holds 1 to {} bytes", path,
      kMaxSecretBytes));
}

void complete_network(JobOptions& options) {
  fill(options.rendezvous, "FARSIDE_RENDEZVOUS");
  if (!options.rendezvous.empty()) base::split_host_port(options.rendezvous);
  fill(options.secret, "FARSIDE_SECRET");
  if (const auto path = base::environment("FARSIDE_SECRET_FILE"); path && options.secret.empty()) {
    options.secret = read_secret(*path);
  }
  complete_duration(options.failure_timeout, "failure_timeout", "FARSIDE_FAILURE_TIMEOUT_MS",
                    kShortestFailureTimeout, membership::kDefaultFailureTimeout);
}

void complete_numa(std::string& numa) {
  fill(numa, "FARSIDE_NUMA");
  if (numa.empty() || numa == "nic" || numa == "user" || numa == "any") return;
  throw UsageError(fmt::format(
      "\"{}\" is no place for memory; set JobOptions::numa or FARSIDE_NUMA to nic, user or any",
      numa));
}

}  // namespace

bool was_launched() { return has_rank_variables() || offers_pmix() || find_launcher() != nullptr; }

Rank presumed_rank(const JobOptions& options) try {
  if (options.rank) return *options.rank;
  if (options.size == 1 || base::environment("FARSIDE_SIZE") == "1") return 0;
  const char* variable = "FARSIDE_RANK";
  if (!options.size && !has_rank_variables()) {
    const LauncherVariables* names = find_launcher();
    variable = names != nullptr ? names->rank : "PMIX_RANK";
  }
  return static_cast<Rank>(
      base::environment_number(variable, 0, limits::kMaxNodes - 1).value_or(0));
} catch (const UsageError&) {
  return 0;  // joining says what is wrong with the variable
}

bool take_rank_from_launcher(JobOptions& options) {
  if (options.rank || options.size || has_rank_variables() || !was_launched()) return false;
  const bool has_rendezvous = !options.rendezvous.empty() || is_set("FARSIDE_RENDEZVOUS");
  if (const LauncherVariables* names = find_launcher()) {
    take_rank_from_variables(*names, options);
    if (has_rendezvous || options.size == 1) return false;
  }
  try {
    take_rank_from_pmix(options);
  } catch (const ResourceError& error) {
    throw UsageError(fmt::format(
        "a launcher started this process, but it cannot find the others: {}; use `srun --mpi=pmix` "
        "or Open MPI's mpirun, or set FARSIDE_RENDEZVOUS=host:port and FARSIDE_SECRET_FILE, or set "
        "FARSIDE_SIZE=1 to run each process alone",
        error.what()));
  }
  return !has_rendezvous && options.size > 1;
}

JobOptions complete(JobOptions options) {
  fill(options.fabric, "FARSIDE_FABRIC");
  fill(options.name, "FARSIDE_JOB");
  fill(options.size, "FARSIDE_SIZE", 1, limits::kMaxNodes);
  const bool alone_by_choice = options.size == 1;
  if (!alone_by_choice) fill(options.rank, "FARSIDE_RANK", 0, limits::kMaxNodes - 1);

  complete_network(options);
  complete_numa(options.numa);

  const Rank size = options.size.value_or(1);
  check_range("the job's size", size, 1, limits::kMaxNodes);
  check_range("rank", options.rank.value_or(0), 0, size - 1);
  if (size > 1) {
    if (!options.rank)
      throw UsageError("this node has no rank; set JobOptions::rank or FARSIDE_RANK");
    if (options.rendezvous.empty() || !options.name.empty()) check_name(options.name);
  }
  check_range("max_threads", options.max_threads, 1, limits::kMaxThreads);
  for (auto* timeout : {&options.join_timeout, &options.build_timeout, &options.stall_timeout}) {
    *timeout = std::min(*timeout, kLongestTimeout);
    check_range("the time-out in milliseconds", timeout->count(), 1, kLongestTimeout.count());
  }
  complete_reports(options);
  return options;
}

membership::JoinRequest join_request_of(const JobOptions& options) {
  const auto failure_timeout = options.failure_timeout.value_or(membership::kDefaultFailureTimeout);
  return {.job = options.name,
          .rank = options.rank.value_or(0),
          .size = options.size.value_or(1),
          .settings = fmt::format("Farside {}, max_threads {}, failure_timeout {} ms", version(),
                                  options.max_threads, failure_timeout.count()),
          .timeout = options.join_timeout,
          .rendezvous = options.rendezvous,
          .secret = options.secret,
          .address = base::environment("FARSIDE_ADDRESS").value_or(""),
          .failure_timeout = failure_timeout};
}

}  // namespace farside::runtime
