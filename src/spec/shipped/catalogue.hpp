#pragma once

// What `farside verify` checks: each shipped object, with the calls that its clients make.

#include <string>
#include <vector>

#include "farside/spec/verify.hpp"
#include "farside/types.hpp"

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
Cases rpc_cases();
Cases variable_cases();
Cases atomic_cases();
Cases group_cases();

/// All of them, with an object's parts before the object.
Cases all_cases();

/// `subject`, with its first move made under a mutex. Threads then take turns at that move, with no
/// global fence between them.
Subject with_mutex_on_first_move(Subject subject);

/// The two sizes of value that the cases store. Each is made from a word, and gives one back.
struct Short {
  static Short of(Word value) { return {value}; }
  [[nodiscard]] Word digest() const { return word; }

  Word word;
};

/// A torn value has a digest that no whole one has.
struct Long {
  static Long of(Word value) { return {value, value}; }
  [[nodiscard]] Word digest() const { return 1000 * first + second; }

  Word first;
  Word second;
};

}  // namespace farside::spec
