#include "membership/faults/seeds.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <iostream>
#include <thread>

#include "base/system.hpp"

namespace farside::testing {
namespace {

int setting(const char* name, int usual) {
  return static_cast<int>(base::environment_number(name, 0, 1'000'000).value_or(usual));
}

}  // namespace

std::chrono::microseconds Choices::delay(std::chrono::microseconds most) {
  constexpr int kSteps = 10'000;
  constexpr double kSpread = 300;
  const double share = std::pow(kSpread, -static_cast<double>(below(kSteps)) / kSteps);
  return std::chrono::duration_cast<std::chrono::microseconds>(most * share);
}

bool is_long_run() { return base::environment("FARSIDE_TEST_SEEDS").has_value(); }

void for_each_seed(int usual, int at_once, const std::function<void(Choices&)>& run) {
  std::atomic<int> next = setting("FARSIDE_TEST_FIRST_SEED", 0);
  const int end = next + setting("FARSIDE_TEST_SEEDS", usual);
  std::vector<std::jthread> threads(at_once);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int seed = next++; seed < end && !::testing::Test::HasFailure(); seed = next++) {
        SCOPED_TRACE("FARSIDE_TEST_FIRST_SEED=" + std::to_string(seed));
        Choices choices(seed);
        EXPECT_NO_THROW(run(choices));
      }
    });
  }
}

void Delays::add(Clock::duration delay) {
  const std::scoped_lock guard(mutex_);
  delays_.push_back(delay);
}

Delays::~Delays() {
  if (!is_long_run() || delays_.empty()) return;
  std::ranges::sort(delays_);
  const auto in_ms = [](std::chrono::duration<double, std::milli> time) { return time.count(); };
  std::cout << what_ << " to error: median " << in_ms(delays_[delays_.size() / 2])
            << " ms, maximum " << in_ms(delays_.back()) << " ms, of " << delays_.size()
            << " errors\n";
}

}  // namespace farside::testing
