#pragma once

// How the requests and replies of an Rpc become bytes.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "farside/detail/access.hpp"
#include "farside/types.hpp"

namespace farside::detail {

using ByteSpan = std::span<const std::byte>;

inline ByteSpan bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// A type whose bytes mean the same on another node, as far as a compiler can tell.
template <class T>
concept SelfContained = Plain<T> && !std::is_pointer_v<T> && !std::ranges::borrowed_range<T>;

/// `View` is how a T is passed without a copy. `view` gives one of bytes that `new` has aligned,
/// and `decode` gives a T.
template <class T>
struct Message {
  static_assert(SelfContained<T>,
                "a request or a reply is a std::string, a trivially copyable type that is no "
                "pointer or view, or a std::vector of such a type");
  using View = const T&;

  static ByteSpan encode(const T& value) {
    return std::as_bytes(std::span(&value, std::is_empty_v<T> ? 0 : 1));
  }
  static T view(ByteSpan bytes) { return decode(bytes); }
  static T decode(ByteSpan bytes) {
    Storage<T> storage{};
    if constexpr (!std::is_empty_v<T>) std::memcpy(&storage, bytes.data(), sizeof(T));
    return storage.value();
  }
};

template <>
struct Message<std::string> {
  using View = std::string_view;

  static ByteSpan encode(View text) { return bytes_of(text); }
  static View view(ByteSpan bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  static std::string decode(ByteSpan bytes) { return std::string(view(bytes)); }
};

template <class T>
struct Message<std::vector<T>> {
  static_assert(SelfContained<T> && !std::is_same_v<T, bool> &&
                    alignof(T) <= alignof(std::max_align_t),
                "a vector in a message holds a trivially copyable type that is no pointer, view or "
                "bool, and is not over-aligned");
  using View = std::span<const T>;

  static ByteSpan encode(View elements) { return std::as_bytes(elements); }
  static View view(ByteSpan bytes) {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  static std::vector<T> decode(ByteSpan bytes) {
    const View elements = view(bytes);
    return {elements.begin(), elements.end()};
  }
};

template <>
struct Message<void> {
  struct View;  ///< There is none.

  static void decode(ByteSpan /*bytes*/) {}
};

template <class T>
using MessageView = typename Message<T>::View;

template <class Signature>
struct SignatureParts {
  static_assert(sizeof(Signature*) == 0, "a signature of an Rpc has the form Reply(Request)");
};

template <class Result, class Parameter>
struct SignatureParts<Result(Parameter)> {
  using Reply = std::remove_cv_t<Result>;
  using Request = std::remove_cvref_t<Parameter>;
};

template <class Signature>
using ReplyOf = typename SignatureParts<Signature>::Reply;
template <class Signature>
using RequestOf = typename SignatureParts<Signature>::Request;

template <class Signature, class... Signatures>
consteval std::uint8_t procedure_number() {
  constexpr std::array kMatches = {std::is_same_v<RequestOf<Signature>, RequestOf<Signatures>>...};
  static_assert(std::ranges::count(kMatches, true) == 1,
                "two signatures of an Rpc have the same type of request; wrap one in a struct");
  return static_cast<std::uint8_t>(std::ranges::find(kMatches, true) - kMatches.begin());
}

}  // namespace farside::detail
