#include "runtime/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/signals.hpp"
#include "base/system.hpp"
#include "core/live/reports/bell.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::runtime {
namespace {

constexpr std::size_t kMaxJobNameBytes = 48;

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

}  // namespace

JobOptions complete(JobOptions options) {
  if (options.fabric.empty()) options.fabric = base::environment("FARSIDE_FABRIC").value_or("shm");
  if (options.name.empty()) options.name = base::environment("FARSIDE_JOB").value_or("");
  fill(options.size, "FARSIDE_SIZE", 1, limits::kMaxNodes);
  const bool alone_by_choice = options.size == 1;
  if (!alone_by_choice) fill(options.rank, "FARSIDE_RANK", 0, limits::kMaxNodes - 1);

  const Rank size = options.size.value_or(1);
  check_range("the job's size", size, 1, limits::kMaxNodes);
  check_range("rank", options.rank.value_or(0), 0, size - 1);
  if (size > 1) {
    if (!options.rank)
      throw UsageError("this node has no rank; set JobOptions::rank or FARSIDE_RANK");
    check_name(options.name);
  }
  check_range("max_threads", options.max_threads, 1, limits::kMaxThreads);
  for (auto* timeout : {&options.join_timeout, &options.build_timeout, &options.stall_timeout}) {
    *timeout = std::min(*timeout, kLongestTimeout);
    check_range("the time-out in milliseconds", timeout->count(), 1, kLongestTimeout.count());
  }
  complete_reports(options);
  return options;
}

job::Invitation invitation_of(const JobOptions& options) {
  return {.job = options.name,
          .rank = options.rank.value_or(0),
          .size = options.size.value_or(1),
          .terms = fmt::format("Farside {}, fabric {}, max_threads {}", version(), options.fabric,
                               options.max_threads),
          .timeout = options.join_timeout};
}

}  // namespace farside::runtime
