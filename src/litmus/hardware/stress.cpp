#include "litmus/hardware/stress.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace farside::litmus {
namespace {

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

Stress::Stress(Node& node, const Region<Word>& noise, std::uint64_t seed, model::ThreadId thread)
    : node_(node),
      noise_(noise),
      random_(generator(seed, thread)),
      round_trip_(time_round_trip(node, noise)) {}

void Stress::prepare(const Places& places) {
  for (const Local<Word> word : places.local) {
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
