#pragma once

// One execution as a line of text, and back. The text holds the order in which the threads issued
// their instructions, what each read read, and where each write went.

#include <string>
#include <string_view>
#include <vector>

#include "check/facts.hpp"
#include "explore/search.hpp"

namespace farside::checker {

/// Letters, digits, '-' and '_' only. The graph's events must all be placed.
std::string encode_replay(const model::Graph& graph, const Facts& facts);

/// Throws UsageError: the replay does not fit the program.
[[noreturn]] void refuse_replay();

class Replay {
 public:
  /// Throws UsageError unless `encode_replay` made the text.
  explicit Replay(std::string_view text);

  [[nodiscard]] const Facts& facts() const { return facts_; }

  /// Runs a program that was made with `facts()`. Throws UsageError if it does not fit the text.
  explore::Ending run(explore::Program& program, model::Graph& graph) const;

 private:
  Facts facts_;
  std::uint64_t shape_ = 0;
  std::uint64_t operations_ = 0;
  std::vector<std::uint64_t> numbers_;
};

}  // namespace farside::checker
