#pragma once

#include <algorithm>
#include <cstring>

#include "farside/detail/access.hpp"
#include "farside/types.hpp"

namespace farside::detail {

/// What a call scope records of a value: its first eight bytes.
template <Plain T>
Word first_word(const T& value) {
  Word word = 0;
  std::memcpy(&word, &value, std::min(sizeof(T), sizeof(Word)));
  return word;
}

/// The inverse, for a T that fits a word.
template <Plain T>
T from_word(Word word) {
  Storage<T> value = {};
  std::memcpy(&value, &word, std::min(sizeof(T), sizeof(Word)));
  return value.value();
}

/// An `await` attempt that keeps `value` if it is `wanted`, and else leaves nothing behind.
template <Plain T, class Predicate>
bool keep_if(const T& value, Predicate& wanted, Storage<T>& kept) {
  if (!wanted(value)) return false;
  std::memcpy(kept.bytes.data(), &value, sizeof value);
  return true;
}

}  // namespace farside::detail
