#pragma once

// YCSB's workload E (Cooper et al., SoCC 2010): short scans, and a twentieth of inserts.

#include <cstring>

#include "../store/workload.hpp"

namespace farside::cli::bench {

inline constexpr Word kLoaded = 1'000'000;
inline constexpr Word kLongestScan = 100;

struct Step {
  Record record;
  Word length;  ///< Of the scan that starts at the record's key; 0 to insert the record.
};

/// The steps of a row, which are the same for both sides.
class ScanWorkload {
 public:
  explicit ScanWorkload(std::string_view row) : hashed_(row == "ycsb-e-hashed") {
    if (!hashed_ && row != "ycsb-e-ordered") {
      throw std::invalid_argument("a row is ycsb-e-hashed or ycsb-e-ordered");
    }
  }

  /// The inserts that fill the store: scattered, as is YCSB's default, or in the order of the keys.
  [[nodiscard]] std::vector<Step> loading() const {
    std::vector<Step> steps;
    steps.reserve(kLoaded);
    for (Word index = 0; index < kLoaded; ++index) steps.push_back({Record(index * kGap), 0});
    if (hashed_) std::ranges::shuffle(steps, std::mt19937_64(random_));
    return steps;
  }

  /// The next steps, a whole number of runs. Every insert is of a new key, anywhere in the store.
  std::vector<Step> draw() {
    std::vector<Step> steps;
    steps.reserve(kRunsAtOnce * kRun);
    while (steps.size() < kRunsAtOnce * kRun) {
      if (random_() % 20 == 0) {
        steps.push_back({Record(random_() % kLoaded * kGap + ++inserts_), 0});
      } else {
        steps.push_back({Record(start_(random_) * kGap), 1 + random_() % kLongestScan});
      }
    }
    validate(inserts_ < kGap, "the new keys have run out, so sample for less long");
    return steps;
  }

 private:
  static constexpr Word kGap = 1'000'000;  ///< Between the numbers of the loaded keys.
  static constexpr Word kRunsAtOnce = 32;

  bool hashed_;
  Word inserts_ = 0;
  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::discrete_distribution<Word> start_ = zipfian_below(kLoaded - kLongestScan, random_);
};

/// Consumes the entries of one scan: every byte of each is compared with what it should be.
class ScanAudit {
 public:
  explicit ScanAudit(const Step& step) : step_(step) {}

  void see(std::string_view key, std::string_view value) {
    if (key.size() != kKeyBytes || value.size() != kValueBytes) {
      valid_ = false;
      return;
    }
    const char* first = step_.record.value().data();
    valid_ &= seen_++ == 0 ? std::memcmp(key.data(), first, kKeyBytes) == 0
                           : std::memcmp(key.data(), last_.data(), kKeyBytes) > 0;
    valid_ &= std::memcmp(value.data(), key.data(), kKeyBytes) == 0;
    valid_ &= std::memcmp(&value[kKeyBytes], first + kKeyBytes, kValueBytes - kKeyBytes) == 0;
    std::memcpy(last_.data(), key.data(), kKeyBytes);
  }

  void finish() const { validate(valid_ && seen_ == step_.length, "a scan gave a wrong answer"); }

 private:
  const Step& step_;
  std::array<char, kKeyBytes> last_{};
  Word seen_ = 0;
  bool valid_ = true;
};

}  // namespace farside::cli::bench
