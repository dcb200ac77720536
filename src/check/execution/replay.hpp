#pragma once

// Encodes one execution as a token, and runs it again. A token holds the order in which the threads
// issued their instructions, what each read read, and where each write went in its location's
// order.

#include <string>
#include <string_view>
#include <vector>

#include "check/discovery.hpp"
#include "explore/search.hpp"

namespace farside::checker {

/// Returns a token of letters, digits, '-' and '_'. The graph's events must all be placed.
std::string encode_replay(const model::Graph& graph, const Discoveries& discoveries);

/// Throws UsageError: the replay does not fit the program.
[[noreturn]] void refuse_replay();

/// A decoded token.
class Replay {
 public:
  /// Throws UsageError unless `encode_replay` made the text.
  explicit Replay(std::string_view text);

  [[nodiscard]] const Discoveries& discoveries() const { return discoveries_; }

  /// Runs a program that was made with `discoveries()`. Throws UsageError if it does not fit the
  /// text.
  explore::Ending run(explore::Program& program, model::Graph& graph) const;

 private:
  Discoveries discoveries_;
  std::uint64_t shape_ = 0;
  std::uint64_t operations_ = 0;
  std::vector<std::uint64_t> numbers_;
};

}  // namespace farside::checker
