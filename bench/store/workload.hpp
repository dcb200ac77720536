#pragma once

// The keys, values and operations of YCSB's workloads A, B and C (Cooper et al., SoCC 2010).

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

inline constexpr Word kKeys = 100'000;
inline constexpr std::size_t kKeyBytes = 16;
inline constexpr std::size_t kValueBytes = 64;

/// Operations are timed in runs of this many, which every pipeline depth divides.
inline constexpr Word kRun = 1 << 14;

/// The same for a client that has `depth` operations under way. One at a time, runs are shorter.
inline Word run_for(std::size_t depth) {
  validate(depth > 0 && kRun % depth == 0, "the depth must be a power of 2, at most 16384");
  return depth == 1 ? kRun / 64 : kRun;
}

/// A value starts with its key, so that every get can be validated.
class Record {
 public:
  explicit Record(Word number) {
    bytes_.fill('v');
    std::ranges::copy(std::string_view("user"), bytes_.begin());
    for (std::size_t digit = kKeyBytes; digit-- > 4; number /= 10) {
      bytes_[digit] = static_cast<char>('0' + number % 10);
    }
  }

  [[nodiscard]] std::string_view key() const { return {bytes_.data(), kKeyBytes}; }
  [[nodiscard]] std::string_view value() const { return {bytes_.data(), kValueBytes}; }

 private:
  std::array<char, kValueBytes> bytes_{};
};

struct Operation {
  Record record;
  bool is_put;
};

/// Draws numbers below `count`, with the skew that YCSB gives its keys.
inline std::discrete_distribution<Word> zipfian_below(Word count, std::mt19937_64& random) {
  constexpr double kSkew = 0.99;
  std::vector<double> weights(count);
  for (Word rank = 0; rank < count; ++rank) weights[rank] = std::pow(rank + 1, -kSkew);
  std::ranges::shuffle(weights, random);  // or the popular keys would be neighbours in memory
  return {weights.begin(), weights.end()};
}

/// The operations of a row such as "ycsb-a-zipfian". Both sides go round the same ones.
inline std::vector<Operation> stream_of(std::string_view row) {
  constexpr Word kLength = 64 * kRun;
  constexpr std::array<double, 3> kShareOfPuts = {0.5, 0.05, 0};
  const bool zipfian = row.ends_with("-zipfian");
  if (!row.starts_with("ycsb-") || row.size() != 14 || row[5] < 'a' || row[5] > 'c' ||
      !(zipfian || row.ends_with("-uniform"))) {
    throw std::invalid_argument("a row is ycsb-a, -b or -c, and then -uniform or -zipfian");
  }

  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::discrete_distribution<Word> skewed = zipfian_below(kKeys, random);
  const auto key = [&] { return zipfian ? skewed(random) : random() % kKeys; };
  std::bernoulli_distribution is_put(kShareOfPuts.at(row[5] - 'a'));

  std::vector<Operation> stream;
  stream.reserve(kLength);
  while (stream.size() < kLength) stream.push_back({Record(key()), is_put(random)});
  return stream;
}

/// From the time of a run on each of some clients to the time of an operation.
inline Result for_one_operation(Result result, Word clients, Word run = kRun) {
  for (double* time : {&result.median, &result.p10, &result.p90}) {
    *time /= static_cast<double>(run * clients);
  }
  result.operations *= run * clients;
  return result;
}

}  // namespace farside::cli::bench
