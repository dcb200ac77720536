#pragma once

#include <algorithm>
#include <cstring>

#include "farside/node.hpp"
#include "farside/types.hpp"

namespace farside::detail {

/// What a call scope records of a value: its first eight bytes.
template <Plain T>
Word first_word(const T& value) {
  Word word = 0;
  std::memcpy(&word, &value, std::min(sizeof(T), sizeof(Word)));
  return word;
}

/// The first result of `load` that is `wanted`. An attempt that fails leaves nothing behind.
template <class Load, class Predicate>
auto await_value(Node& node, Load load, Predicate& wanted, Rank writer) {
  Storage<decltype(load())> result;
  const auto attempt = [&] {
    const auto value = load();
    if (!wanted(value)) return false;
    std::memcpy(result.bytes.data(), &value, sizeof value);
    return true;
  };
  node.await(attempt, {writer});
  return result.value();
}

}  // namespace farside::detail
