// The work requests a second that the software NIC executes, on compiled programs. Every reply is
// checked. It exits with 1 if a program misses the target.

#include <fmt/format.h>

#include <array>
#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "cli/bench/harness.hpp"
#include "farside/chain/builder.hpp"
#include "farside/chain/program.hpp"
#include "farside/chain/runner.hpp"

namespace farside::chain {
namespace {

namespace bench = cli::bench;

constexpr double kTarget = 20;  ///< Millions a second.
constexpr bench::Budget kBudget{500};
constexpr Word kWords = 1024;

/// A program of one argument, over a memory in which word i holds the offset of word i + 1.
struct Workload {
  std::string_view name;
  void (*build)(Builder& b, const Value& n, const Memory& words);
  Word argument;
  Word answer;
};

void count(Builder& b, const Value& n, const Memory& /*words*/) {
  const Slot i = b.variable("i");
  b.loop_while(i != n, [&] { b.add(i, 1); });
  b.reply({i});
}

void chase(Builder& b, const Value& n, const Memory& words) {
  const Slot at = b.variable("at");
  b.loop_while(at != n, [&] { b.set(at, words.word(at)); });
  b.reply({at});
}

void branch(Builder& b, const Value& n, const Memory& words) {
  const Slot at = b.variable("at");
  const Slot sum = b.variable("sum");
  b.loop_while(at != n, [&] {
    b.if_else(
        words.byte(at) == 0, [&] { b.add(sum, 100); }, [&] { b.add(sum, 1); });
    b.set(words.word(at), at + 8);
    b.add(at, 8);
  });
  b.reply({sum});
}

void look_up(Builder& b, const Value& n, const Memory& words) {
  b.if_then(words.word(n) == n + 8, [&] { b.reply({words.bytes(n, 64)}); });
}

constexpr std::array kWorkloads = {
    Workload{"count to 1,000", count, 1000, 1000},
    Workload{"chase 1,000 pointers", chase, 8000, 8000},
    Workload{"load, branch and store 1,000 times", branch, 8000, 31 * 100 + 969},
    Workload{"one lookup a call", look_up, 64, 72},
};

/// Prints a row, and returns its rate.
double measure(const Workload& workload) {
  std::vector<Word> words(kWords);
  for (Word i = 0; i < kWords; ++i) words[i] = 8 * (i + 1);
  Builder b;
  workload.build(b, b.argument("n"), b.writable_memory("words"));
  Runner runner(compile(b), {{"words", std::span(words)}});

  const auto call = [&](Word times) {
    for (Word i = 0; i < times; ++i) {
      bench::validate(word_of(runner.call({workload.argument})) == workload.answer,
                      "a wrong reply");
    }
  };
  const bench::Result result = bench::measure(call, kBudget);
  const Counts counts = runner.counts();
  const double requests = static_cast<double>(counts.requests) / static_cast<double>(counts.calls);
  const double rate = 1000 * requests / result.median;
  fmt::print("| {} | {:.0f} | {:.1f} | {:.1f} to {:.1f} |\n", workload.name, requests, rate,
             1000 * requests / result.p90, 1000 * requests / result.p10);
  return rate;
}

}  // namespace
}  // namespace farside::chain

int main() try {
  namespace chain = farside::chain;
  chain::bench::pin(0);
  fmt::print("| program | requests a call | million requests a second | p10 to p90 |\n");
  fmt::print("|---|---|---|---|\n");
  bool is_met = true;
  for (const chain::Workload& workload : chain::kWorkloads) {
    if (chain::measure(workload) < chain::kTarget) is_met = false;
  }
  fmt::print("\nThe target of {} million is {}.\n", chain::kTarget, is_met ? "met" : "missed");
  return is_met ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "chain_rate: {}\n", error.what());
  return 2;
}
