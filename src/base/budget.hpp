#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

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

  /// While it lives, `charge` on this thread spends from the budget.
  class Scope {
   public:
    explicit Scope(Budget& budget) : outer_(std::exchange(current, &budget)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current = outer_; }

   private:
    Budget* outer_;
  };

  /// The clock starts now.
  explicit Budget(Limits limits = {}) : limits_(limits) {}

  /// Call it for each piece of work, with roughly the number of words or events that it handles.
  /// `more_bytes` are about to be allocated. Throws LimitReached within milliseconds of a limit.
  void spend(std::size_t work = kSmallWork, std::size_t more_bytes = 0) {
    work_ += work;
    if (work_ >= kWorkPerCheck) check_if_due(more_bytes);
  }

  /// Calls `spend` on the budget of this thread's innermost Scope, if there is one.
  static void charge(std::size_t work, std::size_t more_bytes = 0) {
    if (current != nullptr) current->spend(work, more_bytes);
  }

  void check() const;

  /// Negative once the time is up.
  [[nodiscard]] std::optional<std::chrono::duration<double>> time_left() const;

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr std::size_t kSmallWork = 256;
  static constexpr std::size_t kWorkPerCheck = 16384;

  static inline thread_local Budget* current = nullptr;

  void check_if_due(std::size_t more_bytes);
  void check_time() const;
  void check_memory(std::size_t more_bytes) const;

  Limits limits_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point measured_ = start_;  ///< When the memory was last measured.
  std::size_t work_ = 0;
};

}  // namespace farside::base
