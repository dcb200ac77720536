#pragma once

// The two sizes of value that the cases store. Each is made from a word, and gives one back.

#include "farside/types.hpp"

namespace farside::spec {

struct Short {
  static Short of(Word value) { return {value}; }
  [[nodiscard]] Word digest() const { return word; }

  Word word;
};

/// The digest of a torn one is not that of a whole one.
struct Long {
  static Long of(Word value) { return {value, value}; }
  [[nodiscard]] Word digest() const { return 1000 * first + second; }

  Word first;
  Word second;
};

}  // namespace farside::spec
