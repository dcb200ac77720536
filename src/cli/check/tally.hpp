#pragma once

#include <optional>
#include <string>

#include "cli/check/last_words.hpp"
#include "cli/check/order.hpp"

namespace farside::cli {

/// Makes one report of all that a checked program says and does.
class Tally {
 public:
  explicit Tally(const Order& order) : order_(order) {}

  /// Throws UsageError if the program refuses the order.
  void note(const runtime::Notice& notice);
  void hear(std::string_view output) { words_.hear(output); }

  /// The program is about to be killed, for this reason.
  void stop(std::string reason);
  /// It has ended by itself. Throws UsageError if it never called `run`.
  void ended(int wait_status);

  [[nodiscard]] bool is_stopped() const { return stopped_; }
  [[nodiscard]] bool has_violation() const { return report_.violation.has_value(); }
  /// Of the search that is under way, if one is.
  [[nodiscard]] const std::optional<CheckProgress>& progress() const { return progress_; }

  [[nodiscard]] CheckReport report() const;

 private:
  void add(CheckReport part);
  [[nodiscard]] std::string describe_end(int wait_status) const;

  const Order& order_;
  CheckReport report_;
  LastWords words_;
  std::optional<CheckProgress> progress_;
  std::uint64_t started_ = 0;  ///< Calls of `run`.
  std::uint64_t skipped_ = 0;
  bool stopped_ = false;
};

}  // namespace farside::cli
