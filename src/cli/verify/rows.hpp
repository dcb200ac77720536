#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "farside/spec/verify.hpp"

namespace farside::cli {

using Seconds = std::chrono::duration<double>;

/// One line of the table of `farside verify`: an object, up to one bound.
struct Row {
  std::string object;
  std::string bound;
  bool is_quick = true;
  /// Takes a time limit.
  std::function<spec::VerifyReport(std::optional<Seconds>)> verify;

  // Once it has run.
  spec::VerifyReport report = {.verdict = Verdict::kIncomplete};
  /// Why there is no report, as when the worker has crashed.
  std::string error = {};
  Seconds time = {};

  [[nodiscard]] bool is(Verdict verdict) const {
    return error.empty() && report.verdict == verdict;
  }
};

/// What the command line asks for.
struct Selection {
  std::vector<std::string> objects;  ///< None means all.
  bool quick = false;
  std::optional<std::string> against;  ///< The name of a specification.
};

/// Names match whatever their case and underscores. Throws UsageError, which lists the known ones.
std::vector<Row> select_rows(const Selection& selection);

}  // namespace farside::cli
