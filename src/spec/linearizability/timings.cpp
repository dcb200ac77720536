#include "spec/linearizability/timings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "farside/error.hpp"

namespace farside::spec {
namespace {

/// Interleaves the threads' starts and ends. Swapping two adjacent starts, or two adjacent ends,
/// changes no precedence, so those come in the order of their threads.
class Interleaver {
 public:
  explicit Interleaver(std::span<const std::size_t> calls_by_thread) {
    for (const std::size_t calls : calls_by_thread) {
      threads_.push_back({2 * intervals_.size(), 2 * (intervals_.size() + calls)});
      intervals_.resize(intervals_.size() + calls);
    }
    if (intervals_.size() > kMaxRacingCalls) {
      throw UsageError(fmt::format("this client races {} calls; use at most {}", intervals_.size(),
                                   kMaxRacingCalls));
    }
    extend(0, 0, false);
  }

  std::vector<Timing> take() { return std::move(timings_); }

 private:
  /// Call c starts at step 2c and ends at step 2c + 1.
  struct Steps {
    std::size_t next;
    std::size_t end;
  };

  void extend(std::uint64_t time, std::size_t last_thread, bool last_was_end) {
    if (time == 2 * intervals_.size()) return keep();
    for (std::size_t thread = 0; thread < threads_.size(); ++thread) {
      Steps& steps = threads_[thread];
      const bool is_end = steps.next % 2 != 0;
      if (steps.next == steps.end || (is_end == last_was_end && thread < last_thread)) continue;
      Interval& interval = intervals_[steps.next++ / 2];
      (is_end ? interval.end : interval.start) = time;
      extend(time + 1, thread, is_end);
      --steps.next;
    }
  }

  void keep() {
    if (timings_.size() == kMaxTimings) {
      throw UsageError(fmt::format(
          "this client's calls can overlap in over {} ways; use fewer threads", kMaxTimings));
    }
    Timing& timing = timings_.emplace_back(Timing{intervals_, {}});
    std::size_t pair = 0;
    for (const Interval& a : intervals_) {
      for (const Interval& b : intervals_) timing.precedences[pair++] = a.precedes(b);
    }
  }

  std::vector<Steps> threads_;
  std::vector<Interval> intervals_;
  std::vector<Timing> timings_;
};

}  // namespace

std::vector<Timing> all_timings(std::span<const std::size_t> calls_by_thread) {
  std::vector<Timing> timings = Interleaver(calls_by_thread).take();
  std::ranges::sort(timings, {}, [](const Timing& timing) { return timing.precedences.count(); });
  return timings;
}

}  // namespace farside::spec
