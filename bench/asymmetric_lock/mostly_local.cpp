// AsymmetricLock against NodeLock on two nodes. Each is the home of one lock. It takes its own 19
// times out of 20, and the other's once.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <farside/farside.hpp>
#include <mutex>
#include <string>

namespace {

using farside::Node;
using farside::Rank;
using farside::Word;

constexpr Word kPeriod = 20;
constexpr Word kAcquisitions = 75 * kPeriod;  // of a node, in a round
constexpr int kRounds = 5;

/// For both nodes together.
struct Result {
  double rate;      ///< Acquisitions a second.
  double requests;  ///< For an acquisition.
};

template <class Lock>
class Trial {
 public:
  /// If `counting`, a holder raises a word on the lock's home, by CPU or with a read and a put.
  Trial(Node& node, const std::string& name, bool counting)
      : node_(node),
        counting_(counting),
        locks_{Lock(node, name + "0", {.home = 0}), Lock(node, name + "1", {.home = 1})},
        counter_(node, name + "counter"),
        requests_(node, name + "requests"),
        barrier_(node, name + "barrier") {}

  Result round() {
    const Rank other = 1 - node_.rank();
    counter_.local().store(0);
    barrier_.arrive_and_wait();
    const auto start = std::chrono::steady_clock::now();
    const Word before = node_.counters().requests;
    for (Word count = 1; count <= kAcquisitions; ++count) {
      visit(count % kPeriod == 0 ? other : node_.rank());
    }
    const Word mine = node_.counters().requests - before;
    requests_.local().store(mine);
    barrier_.arrive_and_wait();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

    farside::expect(!counting_ || counter_.local().load() == kAcquisitions, "no increment is lost");
    const auto requests = static_cast<double>(mine + node_.read(requests_.on(other)));
    return {2 * kAcquisitions / time.count(), requests / (2 * kAcquisitions)};
  }

 private:
  void visit(Rank home) {
    const std::scoped_lock guard(locks_.at(static_cast<std::size_t>(home)));
    if (!counting_) return;
    if (home == node_.rank()) {
      counter_.local().store(counter_.local().load() + 1);
    } else {
      node_.put(counter_.on(home), node_.read(counter_.on(home)) + 1);
    }
  }

  Node& node_;
  bool counting_;
  std::array<Lock, 2> locks_;
  farside::Region<Word> counter_;
  farside::Region<Word> requests_;
  farside::Barrier barrier_;
};

struct Pair {
  Result asymmetric;
  Result node;
  [[nodiscard]] double speed_up() const { return asymmetric.rate / node.rate; }
};

/// Prints the round with the median speed-up.
void compare(Node& node, const std::string& section, bool counting) {
  Trial<farside::AsymmetricLock> asymmetric(node, section + " asymmetric", counting);
  Trial<farside::NodeLock> plain(node, section + " node", counting);
  asymmetric.round();  // connects
  std::array<Pair, kRounds> rounds = {};
  for (Pair& round : rounds) round = {asymmetric.round(), plain.round()};
  if (node.rank() != 0) return;

  std::ranges::sort(rounds, {}, &Pair::speed_up);
  const Pair& median = rounds[kRounds / 2];
  std::printf(
      "%s section: AsymmetricLock %.0f a second, %.2f requests each; NodeLock %.0f a second, %.2f "
      "requests each; speed-up %.1f (%.1f to %.1f)\n",
      section.c_str(), median.asymmetric.rate, median.asymmetric.requests, median.node.rate,
      median.node.requests, median.speed_up(), rounds.front().speed_up(), rounds.back().speed_up());
}

}  // namespace

int main() {
  return farside::run([](Node& node) {
    farside::expect(node.size() == 2, "the job has two nodes");
    compare(node, "empty", false);
    compare(node, "counting", true);
  });
}
