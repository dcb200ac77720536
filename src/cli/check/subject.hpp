#pragma once

#include <sys/types.h>

#include <optional>

#include "cli/check/order.hpp"
#include "cli/launch/processes.hpp"

namespace farside::cli {

/// The program under check. It dies with this object, and so does all that it has started.
class Subject {
 public:
  /// Returns once the program is loaded. Throws UsageError if it cannot be.
  explicit Subject(const Order& order);

  /// Reading these never blocks.
  [[nodiscard]] const base::Descriptor& notices() const { return notices_; }
  /// Its standard error, with its standard output in a replay. A debugger's is not captured.
  [[nodiscard]] const base::Descriptor& output() const { return output_; }

  /// Its wait status, once, if it has ended.
  [[nodiscard]] std::optional<int> reap() const;

 private:
  base::Descriptor notices_;
  base::Descriptor output_;
  Descendants descendants_;
  pid_t pid_ = 0;
};

}  // namespace farside::cli
