#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace farside::cli::doctor {

/// One thing that the doctor has seen.
struct Finding {
  /// A note is about something that the machine can do without. Only a failure changes the exit
  /// status.
  enum class Level : std::uint8_t { kOk, kNote, kProblem, kFailure };

  Level level = Level::kOk;
  std::string topic;
  std::string text;
  std::string remedy = {};  ///< Every problem and failure has one.
};

using Findings = std::vector<Finding>;

}  // namespace farside::cli::doctor
