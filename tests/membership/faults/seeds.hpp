#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <random>
#include <string>
#include <vector>

namespace farside::testing {

using Clock = std::chrono::steady_clock;

/// The choices of one run. They are the same for a seed on any machine; the timing is not.
class Choices {
 public:
  explicit Choices(int seed) : seed_(seed), engine_(seed) {}

  [[nodiscard]] int seed() const { return seed_; }
  int below(int bound) { return static_cast<int>(engine_() % bound); }

  /// Up to `most`, with each order of magnitude as likely as any other.
  std::chrono::microseconds delay(std::chrono::microseconds most);

 private:
  int seed_;
  std::mt19937 engine_;
};

/// Whether FARSIDE_TEST_SEEDS is set.
bool is_long_run();

/// Calls `run` for `usual` seeds, or FARSIDE_TEST_SEEDS, from FARSIDE_TEST_FIRST_SEED on, several
/// at once. Starts no more once one has failed.
void for_each_seed(int usual, int at_once, const std::function<void(Choices&)>& run);

/// Times from a fault to the error that it causes. A long run prints them at the end of the scope.
class Delays {
 public:
  explicit Delays(std::string what) : what_(std::move(what)) {}
  Delays(const Delays&) = delete;
  Delays& operator=(const Delays&) = delete;
  ~Delays();

  /// Any thread may call it.
  void add(Clock::duration delay);

 private:
  std::string what_;
  std::mutex mutex_;
  std::vector<Clock::duration> delays_;
};

}  // namespace farside::testing
