#include "cli/bench/harness.hpp"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

namespace farside::cli::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

/// Much longer than a reading of the clock, and much shorter than the scheduler's time slice.
constexpr auto kSampleTime = 250us;
constexpr Word kMaxOperations = Word{1} << 24;
constexpr std::size_t kMinSamples = 5;
constexpr auto kMaxSleep = 2 * kMaxBudget;

double quantile(const std::vector<double>& sorted, std::size_t percent) {
  return sorted[sorted.size() * percent / 100];
}

}  // namespace

std::string to_json(const Result& result) {
  std::ostringstream json;
  json << R"({"median_ns":)" << result.median << R"(,"p10_ns":)" << result.p10 << R"(,"p90_ns":)"
       << result.p90 << R"(,"samples":)" << result.samples << R"(,"operations":)"
       << result.operations;
  if (result.handovers) json << R"(,"handovers":)" << *result.handovers;
  json << '}';
  return json.str();
}

Result measure(const std::function<void(Word)>& perform, Budget budget, const Lockstep& lockstep) {
  const auto all_go_on = [&](bool wish) { return lockstep.agree(wish ? 1 : 0) != 0; };
  Word operations = 1;
  const auto sample = [&]() -> Nanoseconds {
    lockstep.synchronize();
    const Clock::time_point start = Clock::now();
    perform(operations);
    return Clock::now() - start;
  };

  // The best of three, so that a page fault or a preemption does not end the warm-up.
  while (all_go_on(std::min({sample(), sample(), sample()}) < kSampleTime)) {
    operations *= 2;
    validate(operations <= kMaxOperations, "the work takes no time, so it was optimised away");
  }

  std::vector<double> times;
  const Clock::time_point end = Clock::now() + budget;
  while (all_go_on(times.size() < kMinSamples || Clock::now() < end)) {
    times.push_back(sample().count() / static_cast<double>(operations));
  }
  std::sort(times.begin(), times.end());
  return {.median = quantile(times, 50),
          .p10 = quantile(times, 10),
          .p90 = quantile(times, 90),
          .samples = times.size(),
          .operations = operations};
}

void pin(int rank) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot list this process's CPUs");
  }
  std::vector<std::size_t> usable;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE && usable.size() < 2; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) usable.push_back(cpu);
  }
  CPU_ZERO(&cpus);
  CPU_SET(rank % 2 == 0 ? usable.front() : usable.back(), &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot pin this process to a CPU");
  }
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof cpus, &cpus);  // it may be gone
  }
}

void sleep_until_done(const std::function<bool()>& done) {
  const Clock::time_point end = Clock::now() + kMaxSleep;
  while (!done()) {
    validate(Clock::now() < end, "rank 0 never finished");
    std::this_thread::sleep_for(5ms);
  }
}

void validate(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error("the benchmark is invalid: " + std::string(what));
}

}  // namespace farside::cli::bench
