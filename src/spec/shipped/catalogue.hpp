#pragma once

// What `farside verify` checks: each shipped object, with the calls that its clients make.

#include <string>
#include <vector>

#include "farside/spec/verify.hpp"

namespace farside::spec {

/// One object, with one choice of options and moves, up to one bound.
struct Case {
  std::string object;   ///< "NodeLock".
  std::string variant;  ///< What sets it apart from the object's other cases; may be empty.
  Subject subject;
  VerifyOptions bound = {};
  bool is_quick = true;  ///< Also run by `--quick`.
};

using Cases = std::vector<Case>;

Cases barrier_cases();
Cases lock_cases();
Cases ring_cases();
Cases variable_cases();
Cases atomic_cases();
Cases group_cases();

/// All of them, lower floors of the tower first.
Cases all_cases();

}  // namespace farside::spec
