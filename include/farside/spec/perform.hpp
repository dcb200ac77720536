#pragma once

// How a method of an object hands over to its specification.

#include <optional>
#include <span>

#include "farside/local.hpp"
#include "farside/object.hpp"

namespace farside::spec {

struct Specification;

/// A specification deals only in words. `word_for` gives a word, never 0, that stands for these
/// bytes, and `bytes_for` gives them back, or no bytes for 0. Both work only inside a check.
Word word_for(std::span<const std::byte> bytes);
std::span<const std::byte> bytes_for(Word word);

/// A mask in which bit r is set if `ranks` holds rank r.
Word word_for(Peers ranks);

/// A value that fits a word is encoded as that word, and a longer one by `word_for`. A value whose
/// bytes are all zero is encoded as 0, which is what a fact starts with.
Word encode_bytes(std::span<const std::byte> value);
void decode_bytes(Word word, std::span<std::byte> value);

template <Plain T>
Word encode(const T& value) {
  return encode_bytes(std::as_bytes(std::span(&value, 1)));
}

template <Plain T>
T decode(Word word) {
  detail::Storage<T> value;
  decode_bytes(word, value.bytes);
  return value.value();
}

/// What a specified call has done.
struct Effect {
  std::optional<Word> result;
  Work work;

  /// `value` is the result of a call that cannot fail, and `value_if_any` that of one that can.
  template <Plain T = Word>
  [[nodiscard]] T value() const {
    return decode<T>(result.value_or(0));
  }
  template <Plain T = Word>
  [[nodiscard]] std::optional<T> value_if_any() const {
    return result ? std::optional(value<T>()) : std::nullopt;
  }
};

/// Does the call as `specification` says, in place of its method's body. The call's method name
/// selects the function. Use it only if `call.is_abstract()`. Without `arguments`, the event has
/// those that `call` recorded.
[[gnu::cold]] Effect perform(const Call& call, const Specification& specification,
                             std::initializer_list<Word> arguments = {});

}  // namespace farside::spec
