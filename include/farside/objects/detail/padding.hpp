#pragma once

// Equal values of a type can differ in their bytes: in padding, or in a union's unused part.

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "farside/detail/access.hpp"

namespace farside::detail {

#if __has_builtin(__builtin_clear_padding)
inline constexpr bool kCanClearPadding = true;
#else
inline constexpr bool kCanClearPadding = false;
#endif

/// The bytes of `value`, with zeroes for its padding if `kCanClearPadding`.
template <Plain T>
Storage<T> canonical_bytes(const T& value) {
  Storage<T> copy;
  std::memcpy(&copy, &value, sizeof(T));
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(reinterpret_cast<T*>(&copy));
#endif
  return copy;
}

/// No constant expression if T has padding, whose bytes are indeterminate.
template <class T>
constexpr bool keeps_every_byte() {
  using Bytes = std::array<unsigned char, sizeof(T)>;
  return std::bit_cast<Bytes>(std::bit_cast<T>(Bytes{})) == Bytes{};
}

/// True if padding makes no difference to `canonical_bytes`.
template <class T>
concept IgnoresPadding = kCanClearPadding || std::has_unique_object_representations_v<T> ||
                         requires { typename std::bool_constant<keeps_every_byte<T>()>; };

/// `std::array` declares `==` even for elements that have none.
template <class T>
inline constexpr bool kHasEquality = std::equality_comparable<T>;
template <class T, std::size_t N>
inline constexpr bool kHasEquality<std::array<T, N>> = kHasEquality<T>;

/// True if T's `==` may find values equal whose bytes are not.
template <class T>
concept NeedsEquality = kHasEquality<T> && !std::has_unique_object_representations_v<T>;

}  // namespace farside::detail
