#pragma once

// Checks of what no thread can see for itself, such as the order of calls in real time.

#include <functional>
#include <optional>
#include <string>

#include "farside/check.hpp"
#include "model/graph.hpp"

namespace farside::checker {

/// Looks at a complete execution, and says what is wrong with it, if anything. The body has just
/// run to its end in this process, so what it has noted in its captures is of this execution.
using Inspector = std::function<std::optional<std::string>(const model::Graph&)>;

/// What a check does besides its search. One of many like it may do without.
struct Extras {
  /// Runs that show a body that changes its globals, or nodes that wait for each other to build.
  bool trial_runs = true;
  bool story = true;  ///< A violation's steps and picture.
};

/// As `farside::check`. An execution that `inspector` objects to is a failed expectation.
CheckReport check_inspecting(const CheckOptions& options, const std::function<void(Node&)>& body,
                             const Inspector& inspector, Extras extras = {});

/// A moment in a checked thread.
struct Moment {
  model::ThreadId thread = 0;
  std::uint32_t ordinal = 0;

  /// Adds an event that follows what the calling thread's CPU has issued, precedes what the thread
  /// does next, and waits for nothing. So it changes no outcome. Only inside a check.
  static Moment now();

  [[nodiscard]] model::Point point_in(const model::Graph& graph) const;
};

}  // namespace farside::checker
