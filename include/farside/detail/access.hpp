#pragma once

// Untyped handles and checks for the inline parts of the API. Nothing in `detail` is for users.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "farside/types.hpp"

namespace farside::detail {

/// Identifies one use of a `Registration`. It is zero for null, and for most of the checker's
/// memory.
using Key = std::uint64_t;

/// An untyped `Local`.
struct Place {
  std::byte* address = nullptr;
  Key key = 0;

  [[nodiscard]] Place operator+(std::size_t bytes) const { return {address + bytes, key}; }
  friend bool operator==(const Place&, const Place&) = default;
};

/// An untyped `Remote`, which means the same on every node. From the high bits down it holds a
/// rank, a tag, and an offset in that rank's address space. Operations ignore the tag, so an
/// allocator may use it to tell a block from earlier ones at the same offset.
using Address = Word;
inline constexpr int kTagShift = 44;
inline constexpr int kTagBits = 8;
inline constexpr int kRankShift = kTagShift + kTagBits;
inline constexpr Address kTagMask = ((Address{1} << kTagBits) - 1) << kTagShift;

/// An address space is handed out in chunks of 2^kChunkBits bytes, and no two regions share one.
inline constexpr int kChunkBits = 24;

/// Copies between network memory and private memory in ascending order, and tears no aligned word.
void load_bytes(void* to, Place from, std::size_t size, Where where);
void store_bytes(Place to, const void* from, std::size_t size, Where where);

/// The CPU's atomics on a place that is not registered: the checker simulates them, or they throw.
Word indirect_fetch_add(Place at, Word n, Where where);
Word indirect_compare_swap(Place at, Word expected, Word desired, Where where);

/// The address of `size` bytes that the program may touch with plain pointers from now on.
void* open_view(Place at, std::size_t size, Where where);

[[noreturn]] void throw_changed_in_await(Where where);
[[noreturn]] void throw_bad_range(std::size_t first, std::size_t count, std::size_t size);
[[noreturn]] void throw_bad_cast(std::size_t bytes, std::size_t size, std::size_t alignment);
[[noreturn]] void throw_misaligned(Address address, std::size_t alignment);

inline void check_range(std::size_t first, std::size_t count, std::size_t size) {
  if (first > size || count > size - first) [[unlikely]] {
    throw_bad_range(first, count, size);
  }
}

inline void check_aligned(Address address, std::size_t alignment) {
  if (address % alignment != 0) [[unlikely]] {
    throw_misaligned(address, alignment);
  }
}

/// How many elements of type U the `bytes` at `address` are. Throws unless they are whole and
/// aligned.
template <class U>
std::size_t count_as(std::uintptr_t address, std::size_t bytes) {
  if (bytes % sizeof(U) != 0 || address % alignof(U) != 0)
    throw_bad_cast(bytes, sizeof(U), alignof(U));
  return bytes / sizeof(U);
}

/// Room for a T, which need not have a default constructor.
template <class T>
struct alignas(T) Storage {
  std::array<std::byte, sizeof(T)> bytes;

  [[nodiscard]] T value() const { return std::bit_cast<T>(bytes); }
};

/// True if one instruction loads or stores a T.
template <class T>
inline constexpr bool kIsScalar = sizeof(T) <= sizeof(Word) && alignof(T) >= sizeof(T);

template <class M, class T>
std::size_t offset_of(M T::*member) {
  return std::bit_cast<std::size_t>(member);  // the Itanium ABI's representation
}

/// Borrows a callable that takes no arguments, without allocating.
template <class Result>
class FunctionRef {
 public:
  template <class Callable>
    requires(!std::is_same_v<Callable, FunctionRef>)
  explicit FunctionRef(Callable& callable)
      : callable_(&callable), call_([](void* erased) {
          return static_cast<Result>((*static_cast<Callable*>(erased))());
        }) {}

  Result operator()() const { return call_(callable_); }

 private:
  void* callable_;
  Result (*call_)(void*);
};

using Predicate = FunctionRef<bool>;

}  // namespace farside::detail
