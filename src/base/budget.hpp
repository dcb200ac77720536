#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "farside/error.hpp"

namespace farside::base {

/// A limit ended a search early. What was found until then is not the whole answer.
class LimitReached : public Error {
 public:
  using Error::Error;
};

/// The time and memory that one search may use.
class Budget {
 public:
  struct Limits {
    std::optional<std::chrono::duration<double>> time;
    std::optional<std::size_t> memory;  ///< Resident bytes of the whole process.
  };

  /// The clock starts now.
  explicit Budget(Limits limits = {}) : limits_(limits) {}

  /// Call it for each small unit of work. Throws LimitReached soon after a limit is passed.
  void spend() {
    if (++spent_ % kUnitsPerLook == 0) check();
  }

  void check() const;

 private:
  static constexpr std::uint64_t kUnitsPerLook = 512;

  Limits limits_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::uint64_t spent_ = 0;
};

}  // namespace farside::base
