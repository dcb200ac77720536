#pragma once

// Reads and writes of a word that are atomic against remote atomics, because they are made of them.

#include "farside/node.hpp"

namespace farside::detail {

/// What a load swaps for itself. Any value is correct, but a miss writes nothing.
inline constexpr Word kUnlikelyWord = 0x9e37'79b9'7f4a'7c15;

/// A get would not do: it can miss an atomic that has returned to its caller but has not landed.
inline Word atomic_load(Node& node, Remote<Word> at) {
  return node.compare_swap(at, kUnlikelyWord, kUnlikelyWord);
}

/// A put would not do: it can land in the middle of an atomic, which then overwrites it.
inline Word atomic_exchange(Node& node, Remote<Word> at, Word value) {
  for (Word guess = 0;;) {  // not an await: a second miss means that another thread made progress
    const Word old = node.compare_swap(at, guess, value);
    if (old == guess) return old;
    guess = old;
  }
}

}  // namespace farside::detail
