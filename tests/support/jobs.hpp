#pragma once

// Running a whole job inside a test, with a thread for each node.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "farside/core.hpp"

namespace farside::testing {

using Body = std::function<void(Node&)>;

/// Options for each node of a fresh job, with a name that no other job has.
std::vector<JobOptions> job_of(Rank size, const JobOptions& options = {});

/// Runs `body` on `size` nodes, each a thread of this process, on the fabric that the options or
/// FARSIDE_FABRIC name. Returns what each node failed with; empty for one that finished.
std::vector<std::string> errors_of(Rank size, const Body& body, const JobOptions& options = {});

/// The same, and fails the test if any node fails.
void run_nodes(Rank size, const Body& body, const JobOptions& options = {});

/// The message of the E that `action` throws, or "nothing was thrown".
template <class E, class Action>
std::string thrown(Action&& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// `rounds`, or far fewer on a fabric that is emulated in tests.
int scaled(int rounds);

}  // namespace farside::testing
