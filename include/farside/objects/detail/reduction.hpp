#pragma once

// The data and the operation of a Group's call, with their types erased.

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "farside/region.hpp"

namespace farside {
struct Sum;
struct Min;
struct Max;
}  // namespace farside

namespace farside::detail {

/// The data of a call, with its type erased.
struct GroupElements {
  std::span<std::byte> bytes;
  std::size_t element_bytes;
  std::string_view type;
  Word type_hash;
};

template <class T>
GroupElements elements_of(std::span<T> data) {
  static const std::pair<std::string, Word> type = {type_name<T>(),
                                                    std::hash<std::string>()(type_name<T>())};
  return {std::as_writable_bytes(data), sizeof(T), type.first, type.second};
}

/// The operation of an all-reduce, with its type erased. That of a broadcast is empty.
struct Reduction {
  /// Combines the elements of `lower` and `higher` into `to`, which may be one of them.
  using Combine = void (*)(void* operation, std::span<std::byte> to, const std::byte* lower,
                           const std::byte* higher);

  void* operation = nullptr;
  Combine combine = nullptr;
  /// The same, if it cannot throw and gives the same bits on all nodes that round alike; or null.
  Combine repeatable = nullptr;
  const std::type_info* type = nullptr;
  std::uintptr_t function = 0;  ///< The operation's address if it is a function pointer, or 0.

  /// Fills in `type` and `function`, by which nodes compare their operations.
  template <class Operation>
  void identify(const Operation& plain) {
    type = &typeid(Operation);
    if constexpr (std::is_pointer_v<Operation>) function = reinterpret_cast<std::uintptr_t>(plain);
  }
  template <class Signature>
  void identify(const std::function<Signature>& erased) {
    type = &erased.target_type();
    if (const auto* pointer = erased.template target<Signature*>()) identify(*pointer);
  }
};

/// Combines `kCount` elements. It works on copies, so that compilers use vector instructions.
template <class T, std::size_t kCount, class Operation>
[[gnu::always_inline]] inline void combine_run(Operation& operation, std::byte* to,
                                               const std::byte* lower, const std::byte* higher) {
  using Element = std::conditional_t<std::is_arithmetic_v<T>, T, Storage<T>>;
  std::array<Element, kCount> a;
  std::array<Element, kCount> b;
  std::memcpy(&a, lower, sizeof a);
  std::memcpy(&b, higher, sizeof b);
  for (std::size_t index = 0; index < kCount; ++index) {
    const T both = operation(std::bit_cast<T>(a[index]), std::bit_cast<T>(b[index]));
    std::memcpy(&a[index], &both, sizeof(T));
  }
  std::memcpy(to, &a, sizeof a);
}

template <class T, class Operation>
void combine(void* erased, std::span<std::byte> to, const std::byte* lower,
             const std::byte* higher) {
  Operation& operation = *static_cast<Operation*>(erased);
  std::size_t at = 0;
  if constexpr (std::is_arithmetic_v<T>) {
    constexpr std::size_t kLineBytes = 64;
    constexpr std::size_t kVectorBytes = 16;
    constexpr std::size_t kLookAhead = 1024;  // one operand is in another core's cache
    for (; at + kLineBytes <= to.size(); at += kLineBytes) {
      __builtin_prefetch(lower + at + kLookAhead);
      __builtin_prefetch(higher + at + kLookAhead);
#pragma GCC unroll 4
      for (std::size_t part = 0; part < kLineBytes; part += kVectorBytes) {
        const std::size_t next = at + part;
        combine_run<T, kVectorBytes / sizeof(T)>(operation, &to[next], lower + next, higher + next);
      }
    }
  }
  for (; at != to.size(); at += sizeof(T)) {
    combine_run<T, 1>(operation, &to[at], lower + at, higher + at);
  }
}

/// The library's operations on the CPU's own numbers.
template <class T, class Operation>
inline constexpr bool kIsRepeatable =
    std::is_arithmetic_v<T> && sizeof(T) <= sizeof(Word) &&
    (std::same_as<Operation, Sum> || std::same_as<Operation, Min> || std::same_as<Operation, Max>);

/// A sum of two NaNs is whichever the compiler puts first, so this always takes the lower rank's.
template <class T, class Operation>
void combine_repeatably(void* /*erased*/, std::span<std::byte> to, const std::byte* lower,
                        const std::byte* higher) {
  auto operation = [](T a, T b) { return std::isnan(a) ? a : Operation()(a, b); };
  combine<T, decltype(operation)>(&operation, to, lower, higher);
}

template <class T, class Operation>
Reduction reduction_of(Operation& operation) {
  Reduction reduction = {std::addressof(operation), combine<T, Operation>};
  if constexpr (kIsRepeatable<T, Operation>)
    reduction.repeatable = combine_repeatably<T, Operation>;
  reduction.identify(operation);
  return reduction;
}

}  // namespace farside::detail
