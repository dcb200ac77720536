#include "litmus/run/timing.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <tuple>

namespace farside::litmus {
namespace {

/// A few microseconds of polling. `await` may yield at once, and a thread that yields starts late.
constexpr int kPollsBeforeAwait = 1000;

/// Delays are counted in turns of an empty loop, of about a cycle each. The longest is about a
/// round trip, within these limits.
constexpr std::int64_t kLeastTurns = 2048;
constexpr std::int64_t kMostTurns = 1 << 18;
constexpr std::int64_t kTurnsPerNanosecond = 3;

std::chrono::nanoseconds time_round_trip(Node& node, const Region<Word>& region) {
  std::array<std::chrono::nanoseconds, 3> times = {};
  for (std::chrono::nanoseconds& time : times) {
    const auto start = std::chrono::steady_clock::now();
    node.read(region.on((node.rank() + 1) % node.size()));
    time = std::chrono::steady_clock::now() - start;
  }
  std::ranges::sort(times);
  return times[1];
}

std::mt19937_64 generator(std::uint64_t seed, model::ThreadId thread) {
  std::seed_seq seeds = {seed, seed >> 32, std::uint64_t{thread}};
  return std::mt19937_64(seeds);
}

}  // namespace

StepBarrier::StepBarrier(Node& node, const model::Script& script)
    : node_(node), steps_(node, "steps", script.threads.size()) {
  for (const auto& thread : script.threads) ranks_.insert(thread.node);
}

void StepBarrier::wait_and_flush(model::ThreadId thread, Word step) const {
  node_.global_fence();  // or the step may overtake earlier gets, and puts to other nodes
  announce(thread, step);
  node_.await([&] { return all_reached(step); });
}

void StepBarrier::align(model::ThreadId thread, Word step, Deadline deadline) const {
  announce(thread, step);
  for (int poll = 0; poll < kPollsBeforeAwait; ++poll) {
    if (all_reached(step)) return;
  }
  std::ignore = node_.await_until(deadline, [&] { return all_reached(step); });
}

void StepBarrier::announce(model::ThreadId thread, Word step) const {
  for (const Rank rank : ranks_) node_.put(steps_.on(rank, thread), step);
}

bool StepBarrier::all_reached(Word step) const {
  for (std::size_t thread = 0; thread < steps_.size(); ++thread) {
    if (steps_.local(thread).load() < step) return false;
  }
  return true;
}

CorePinning::CorePinning(std::uint64_t seed, model::ThreadId thread, std::size_t threads)
    : random_(seed), thread_(thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores_.push_back(core);
  }
  for (std::size_t index = 0; cores_.size() < threads; ++index) cores_.push_back(cores_[index]);
}

void CorePinning::move() {
  if (cores_.empty()) return;
  std::ranges::shuffle(cores_, random_);
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cores_[thread_], &only);
  sched_setaffinity(0, sizeof only, &only);  // a refusal only makes races rarer
}

Stress::Stress(Node& node, const Region<Word>& noise, std::uint64_t seed, model::ThreadId thread)
    : node_(node),
      noise_(noise),
      random_(generator(seed, thread)),
      round_trip_(time_round_trip(node, noise)) {}

void Stress::prepare(const Addresses& addresses) {
  for (const Local<Word> word : addresses.local) {
    if (word && below(4) != 0) std::ignore = word.load();
  }
  const std::int64_t turns =
      std::clamp<std::int64_t>(round_trip_.count() * kTurnsPerNanosecond, kLeastTurns, kMostTurns);
  longest_delay_ = static_cast<std::uint64_t>(turns) >> below(8);
  pauses_ = below(2) == 0;
}

void Stress::start() {
  delay();
  const auto peer = static_cast<Rank>(below(static_cast<std::uint64_t>(node_.size())));
  switch (below(4)) {
    case 0:
      noise_.local(any_word()).store(1);
      break;
    case 1:
      node_.put(noise_.on(peer, any_word()), 1);
      break;
    case 2:
      node_.get(noise_.local(any_word()), noise_.on(peer, any_word()));
      break;
    default:
      break;
  }
}

void Stress::pause() {
  if (pauses_ && below(2) == 0) delay();
}

void Stress::delay() {
  for (std::uint64_t turns = below(longest_delay_); turns > 0; --turns) {
    asm volatile("");  // or the compiler drops the loop
  }
}

std::size_t Stress::any_word() { return below(noise_.size()); }

}  // namespace farside::litmus
