#pragma once

#include <cstdint>
#include <functional>

#include "farside/types.hpp"

namespace farside::checker {

/// A call that is there only to order others.
enum class Ordering : std::uint8_t {
  kMemoryFence,
  kRemoteFence,
  kGlobalFence,
  kFlush,
  kWait,
  kAwait,  ///< Left out, it makes one attempt and goes on.
};

/// While it lives, this process's checks ask it about each fence and wait that they reach outside a
/// specification, and leave out those for which it says yes. Only tests leave any out, to show that
/// each one matters.
class Omission {
 public:
  using Choice = std::function<bool(Ordering, Where)>;

  explicit Omission(Choice choice) : choice_(std::move(choice)), outer_(in_force) {
    in_force = this;
  }
  Omission(const Omission&) = delete;
  Omission& operator=(const Omission&) = delete;
  ~Omission() { in_force = outer_; }

  static bool is_in_force() { return in_force != nullptr; }
  static bool covers(Ordering call, Where where) {
    return in_force != nullptr && in_force->choice_(call, where);
  }

 private:
  static inline const Omission* in_force = nullptr;

  Choice choice_;
  const Omission* outer_;
};

}  // namespace farside::checker
