#pragma once

// Small values as words, and accesses to a word that are atomic against remote atomics.

#include <algorithm>
#include <cstring>
#include <span>

#include "farside/node.hpp"

namespace farside::detail {

/// The first eight bytes of `value`, padded with zeroes. It is what a `Call` records of a value.
inline Word first_word_of_bytes(std::span<const std::byte> value) {
  Word word = 0;
  std::memcpy(&word, value.data(), std::min(value.size(), sizeof(Word)));
  return word;
}

template <Plain T>
Word first_word(const T& value) {
  return first_word_of_bytes(std::as_bytes(std::span(&value, 1)));
}

/// The inverse, for a T that fits a word.
template <Plain T>
T from_word(Word word) {
  Storage<T> value = {};
  std::memcpy(&value, &word, std::min(sizeof(T), sizeof(Word)));
  return value.value();
}

/// Any value would be correct in `atomic_load`, but a compare-swap that fails writes nothing.
inline constexpr Word kUnlikelyWord = 0x9e37'79b9'7f4a'7c15;

/// A get would not do: it can miss an atomic that has returned to its caller but has not landed.
inline Word atomic_load(Node& node, Remote<Word> at) {
  return node.compare_swap(at, kUnlikelyWord, kUnlikelyWord);
}

/// A put would not do: it can land in the middle of an atomic, which then overwrites it.
inline Word atomic_exchange(Node& node, Remote<Word> at, Word value) {
  for (Word guess = 0;;) {  // not an await: it repeats only if another thread has made progress
    const Word old = node.compare_swap(at, guess, value);
    if (old == guess) return old;
    guess = old;
  }
}

}  // namespace farside::detail
