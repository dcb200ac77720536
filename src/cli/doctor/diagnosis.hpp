#pragma once

// What `farside doctor` finds, and how it prints that.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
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

/// The outcome of one node's operations on another's memory.
struct PairResult {
  std::chrono::nanoseconds read{};  ///< The median time of a word's read.
  std::string error = {};           ///< Empty if it passed.
};

/// What one node has found.
struct NodeReport {
  std::vector<PairResult> results;  ///< By target.
  Findings problems = {};           ///< What is wrong with the node's machine.
};

/// All that the command prints. Without a launcher it has only findings.
struct Diagnosis {
  Findings findings;
  std::string fabric = {};
  std::vector<std::string> hosts = {};  ///< The machines' names, by rank, as `nodes` is.
  std::vector<NodeReport> nodes = {};

  [[nodiscard]] bool has_failure() const;
};

/// Adds findings for the nodes' problems and for the pairs that failed, or one that none did.
void add_pair_findings(Diagnosis& diagnosis);

/// What to try when operations fail on that fabric.
std::string remedy_for_fabric(std::string_view fabric);

/// The diagnosis as the command prints it, without and with `--json`.
std::string to_text(const Diagnosis& diagnosis);
std::string to_json(const Diagnosis& diagnosis);

/// The text of the first failure in the output of `to_json`, or empty if there is none. Throws if
/// `json` is anything else.
std::string first_failure_in(const std::string& json);

}  // namespace farside::cli::doctor
