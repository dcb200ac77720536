#include "runtime/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <fstream>

#include "base/signals.hpp"
#include "base/system.hpp"
#include "core/live/reports/bell.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"
#include "membership/address.hpp"

namespace farside::runtime {
namespace {

constexpr std::size_t kMaxJobNameBytes = 48;
constexpr std::size_t kMaxSecretBytes = 4096;

/// Under this, an acknowledgement that TCP merely delays would look like a cut.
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

void complete_reports(JobOptions& options) {
  constexpr std::int64_t kMinute = 60'000;
  if (!options.report_after) {
    options.report_after.emplace(
        base::environment_number("FARSIDE_REPORT_AFTER_MS", 0, kLongestTimeout.count())
            .value_or(kMinute));
  }
  options.report_after = std::min(*options.report_after, kLongestTimeout);
  check_range("report_after", options.report_after->count(), 0, kLongestTimeout.count());
  if (!options.report_signal) {
    // The environment does not take a signal away from the program.
    const int signal = base::report_signal_from_environment().value_or(0);
    options.report_signal = signal != 0 && core::program_handles(signal) ? 0 : signal;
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
  if (options.rendezvous.empty()) {
    options.rendezvous = base::environment("FARSIDE_RENDEZVOUS").value_or("");
  }
  if (!options.rendezvous.empty()) membership::split_place(options.rendezvous);
  if (options.secret.empty()) options.secret = base::environment("FARSIDE_SECRET").value_or("");
  if (const auto path = base::environment("FARSIDE_SECRET_FILE"); path && options.secret.empty()) {
    options.secret = read_secret(*path);
  }
  const std::int64_t least = kShortestFailureTimeout.count();
  const std::int64_t most = kLongestTimeout.count();
  if (!options.failure_timeout) {
    options.failure_timeout.emplace(
        base::environment_number("FARSIDE_FAILURE_TIMEOUT_MS", least, most)
            .value_or(membership::kDefaultFailureTimeout.count()));
  }
  options.failure_timeout = std::min(*options.failure_timeout, kLongestTimeout);
  check_range("failure_timeout", options.failure_timeout->count(), least, most);
}

void complete_numa(std::string& numa) {
  if (numa.empty()) numa = base::environment("FARSIDE_NUMA").value_or("");
  if (numa.empty() || numa == "nic" || numa == "user" || numa == "any") return;
  throw UsageError(fmt::format(
      "\"{}\" is no place for memory; set JobOptions::numa or FARSIDE_NUMA to nic, user or any",
      numa));
}

}  // namespace

JobOptions complete(JobOptions options) {
  if (options.fabric.empty()) options.fabric = base::environment("FARSIDE_FABRIC").value_or("");
  if (options.name.empty()) options.name = base::environment("FARSIDE_JOB").value_or("");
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

membership::Invitation invitation_of(const JobOptions& options) {
  const auto failure_timeout = options.failure_timeout.value_or(membership::kDefaultFailureTimeout);
  return {.job = options.name,
          .rank = options.rank.value_or(0),
          .size = options.size.value_or(1),
          .terms = fmt::format("Farside {}, max_threads {}, failure_timeout {} ms", version(),
                               options.max_threads, failure_timeout.count()),
          .timeout = options.join_timeout,
          .rendezvous = options.rendezvous,
          .secret = options.secret,
          .address = base::environment("FARSIDE_ADDRESS").value_or(""),
          .failure_timeout = failure_timeout};
}

}  // namespace farside::runtime
