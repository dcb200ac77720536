#pragma once

// The methods of ScRegion, whose header includes this one. Every call on an element is
// linearizable, and linearizable locations add up to sequentially consistent memory (Herlihy and
// Wing). Values come and go as `Storage`, since a copy of a T need not keep its padding.

#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <string>
#include <type_traits>

#include "farside/error.hpp"
#include "farside/objects/detail/versioned_records.hpp"
#include "farside/objects/detail/words.hpp"
#include "farside/objects/sc_region.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace detail {

// Equal values of a type can differ in their bytes: in padding, or in a union's unused part.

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

/// Not a constant expression if T has padding, whose bytes are indeterminate.
template <class T>
constexpr bool keeps_every_byte() {
  using Bytes = std::array<unsigned char, sizeof(T)>;
  return std::bit_cast<Bytes>(std::bit_cast<T>(Bytes{})) == Bytes{};
}

/// True if the result of `canonical_bytes` does not depend on the padding of its argument.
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

/// What `==` says of two values whose bytes differ.
template <class T>
bool is_equal(const T& a, const T& b) {
  if constexpr (NeedsEquality<T>) return std::equal_to<T>()(a, b);
  return false;
}

/// Elements that fit a word. Only remote atomics touch them.
template <Plain T>
class ScElements<T, true> {
 public:
  ScElements(const Object& object, std::size_t count, const Ranks& hosts, Where where)
      : node_(object.node()), words_(object, "words", count, {.hosts = hosts}, where) {}

  /// Throws if there is no such element.
  void check(ScLocation at) const { static_cast<void>(words_.on(at.host, at.index)); }

  [[nodiscard]] Storage<T> read(ScLocation at) const {
    return unpack(atomic_load(node_, words_.on(at.host, at.index)));
  }
  Storage<T> exchange(ScLocation at, const Storage<T>& value) {
    return unpack(atomic_exchange(node_, words_.on(at.host, at.index), pack(value)));
  }
  Storage<T> compare_swap(ScLocation at, const Storage<T>& expected, const Storage<T>& desired) {
    return unpack(node_.compare_swap(words_.on(at.host, at.index), pack(expected), pack(desired)));
  }
  Storage<T> fetch_add(ScLocation at, const Storage<T>& n) {
    return unpack(node_.fetch_add(words_.on(at.host, at.index), pack(n)));
  }

 private:
  /// T lies at the top of its word, so that a carry out of it is lost.
  static constexpr std::size_t kShift = 8 * (sizeof(Word) - sizeof(T));

  static Word pack(const Storage<T>& value) { return first_word(value) << kShift; }
  static Storage<T> unpack(Word word) { return from_word<Storage<T>>(word >> kShift); }

  Node& node_;
  Region<Word> words_;
};

/// Longer elements, each a versioned record.
template <Plain T>
class ScElements<T, false> {
 public:
  ScElements(const Object& object, std::size_t count, const Ranks& hosts, Where where)
      : records_(object, count, sizeof(T), hosts, where) {}

  void check(ScLocation at) const { static_cast<void>(records_.on(at.host, at.index)); }

  [[nodiscard]] Storage<T> read(ScLocation at) const {
    Storage<T> value;
    records_.read(records_.on(at.host, at.index), value.bytes);
    return value;
  }
  Storage<T> exchange(ScLocation at, const Storage<T>& value) {
    return replace(at, nullptr, value);
  }
  Storage<T> compare_swap(ScLocation at, const Storage<T>& expected, const Storage<T>& desired) {
    return replace(at, &expected, desired);
  }

 private:
  /// Writes `desired` if the element is `expected`, or if that is null. Returns the old value.
  Storage<T> replace(ScLocation at, const Storage<T>* expected, const Storage<T>& desired) {
    Storage<T> value;
    Storage<T> old;
    auto change = [&] {
      old = value;
      if (expected == nullptr || old.bytes == expected->bytes) value = desired;
    };
    records_.update(records_.on(at.host, at.index), value.bytes, FunctionRef<void>(change));
    return old;
  }

  VersionedRecords records_;
};

/// How calls and the specification name a location, in a region with `count` elements a host.
inline Word number_of(ScLocation at, std::size_t count) {
  return static_cast<Word>(at.host) * count + at.index;
}

/// Runs the specification in place of a call, and returns the element's old value.
template <Plain T, class... Operands>
[[gnu::cold]] Storage<T> abstract_access(const Call& call, const ScElements<T>& elements,
                                         ScLocation at, const Operands&... operands) {
  elements.check(at);
  return spec::perform(call, spec::sc_region(), {call.arguments()[0], spec::encode(operands)...})
      .template value<Storage<T>>();
}

/// Records `bytes` as the result of `call`, and returns them as a T.
template <Plain T>
T returned(const Call& call, const Storage<T>& bytes) {
  call.returns(first_word(bytes));
  return bytes.value();
}

}  // namespace detail

template <Plain T>
ScRegion<T>::ScRegion(Node& node, std::string_view name, std::size_t count,
                      const RegionOptions& options, Where where)
    : object_(node, name, "ScRegion<" + type_name<T>() + ">(count=" + std::to_string(count) + ")",
              options.participants, where),
      elements_(object_, count, options.hosts, where),
      count_(count) {}

template <Plain T>
T ScRegion<T>::read(ScLocation at, Where where) const {
  const Call call(object_, "read", where, {detail::number_of(at, count_)});
  return detail::returned(
      call, call.is_abstract() ? detail::abstract_access(call, elements_, at) : elements_.read(at));
}

template <Plain T>
void ScRegion<T>::write(ScLocation at, const T& value, Where where) {
  const auto next = detail::canonical_bytes(value);
  const Call call(object_, "write", where,
                  {detail::number_of(at, count_), detail::first_word(next)});
  call.is_abstract() ? detail::abstract_access(call, elements_, at, next)
                     : elements_.exchange(at, next);
}

template <Plain T>
T ScRegion<T>::exchange(ScLocation at, const T& value, Where where) {
  const auto next = detail::canonical_bytes(value);
  const Call call(object_, "exchange", where,
                  {detail::number_of(at, count_), detail::first_word(next)});
  return detail::returned(call, call.is_abstract()
                                    ? detail::abstract_access(call, elements_, at, next)
                                    : elements_.exchange(at, next));
}

template <Plain T>
T ScRegion<T>::compare_swap(ScLocation at, const T& expected, const T& desired, Where where) {
  if constexpr (!detail::IgnoresPadding<T> && !detail::NeedsEquality<T>) {
    throw UsageError("the elements of \"" + object_.name() + "\" (" + type_name<T>() +
                     ") may have padding, which this compiler cannot leave out of a "
                     "compare_swap; give their type an operator==");
  }
  const auto next = detail::canonical_bytes(desired);
  // Not an await: it repeats only if the element equals `expected` but has other bytes.
  for (auto guess = detail::canonical_bytes(expected);;) {
    const Call call(
        object_, "compare_swap", where,
        {detail::number_of(at, count_), detail::first_word(guess), detail::first_word(next)});
    const auto old = call.is_abstract() ? detail::abstract_access(call, elements_, at, guess, next)
                                        : elements_.compare_swap(at, guess, next);
    call.returns(detail::first_word(old));
    if (old.bytes == guess.bytes || !detail::is_equal(old.value(), expected)) return old.value();
    guess = old;
  }
}

template <Plain T>
T ScRegion<T>::fetch_add(ScLocation at, T n, Where where)
  requires(std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(Word))
{
  const Call call(object_, "fetch_add", where,
                  {detail::number_of(at, count_), detail::first_word(n)});
  return detail::returned(call, call.is_abstract()
                                    ? detail::abstract_access(call, elements_, at, n, sizeof(T))
                                    : elements_.fetch_add(at, detail::canonical_bytes(n)));
}

}  // namespace farside
