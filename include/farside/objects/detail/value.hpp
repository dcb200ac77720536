#pragma once

#include <algorithm>
#include <cstring>

#include "farside/types.hpp"

namespace farside::detail {

/// What a call scope records of a value: its first eight bytes.
template <Plain T>
Word first_word(const T& value) {
  Word word = 0;
  std::memcpy(&word, &value, std::min(sizeof(T), sizeof(Word)));
  return word;
}

}  // namespace farside::detail
