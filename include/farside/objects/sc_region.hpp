#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include "farside/error.hpp"
#include "farside/object.hpp"
#include "farside/objects/detail/padding.hpp"
#include "farside/objects/detail/sc_elements.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {

/// An element of an ScRegion: `{host, index}`.
struct ScLocation {
  Rank host = 0;
  std::size_t index = 0;
};

/// Sequentially consistent memory: `count` zeroed elements on every host. All calls, by any threads
/// and on any ScRegions, take effect in one order that keeps each thread's own.
template <Plain T>
class ScRegion {
 public:
  ScRegion(Node& node, std::string_view name, std::size_t count = 1,
           const RegionOptions& options = {}, Where where = Where::current())
      : object_(node, name, "ScRegion<" + type_name<T>() + ">(count=" + std::to_string(count) + ")",
                options.participants, where),
        elements_(object_, count, options.hosts, where),
        count_(count) {}

  /// Elements on each host.
  [[nodiscard]] std::size_t size() const { return count_; }

  [[nodiscard]] T read(ScLocation at, Where where = Where::current()) const {
    Call call(object_, "read", where, {number_of(at)});
    return noted(call,
                 call.is_abstract() ? specified(call, at) : elements_.read(at.host, at.index));
  }

  void write(ScLocation at, const T& value, Where where = Where::current()) {
    const Bytes bytes = detail::canonical_bytes(value);
    const Call call(object_, "write", where, {number_of(at), detail::first_word(bytes)});
    call.is_abstract() ? specified(call, at, bytes) : elements_.exchange(at.host, at.index, bytes);
  }

  // These return the old value.

  T exchange(ScLocation at, const T& value, Where where = Where::current()) {
    const Bytes bytes = detail::canonical_bytes(value);
    Call call(object_, "exchange", where, {number_of(at), detail::first_word(bytes)});
    return noted(call, call.is_abstract() ? specified(call, at, bytes)
                                          : elements_.exchange(at.host, at.index, bytes));
  }

  /// Swaps if the element has the bytes of `expected`, padding aside. If equal values of T can
  /// differ in their bytes, it also swaps if `==` holds. A compiler that cannot clear padding, such
  /// as clang 16, needs that `==` for a T that may have some; without it this throws UsageError.
  T compare_swap(ScLocation at, const T& expected, const T& desired,
                 Where where = Where::current()) {
    if constexpr (!detail::IgnoresPadding<T> && !detail::NeedsEquality<T>) {
      throw UsageError("the elements of \"" + object_.name() + "\" (" + type_name<T>() +
                       ") may have padding, which this compiler cannot leave out of a "
                       "compare_swap; give their type an operator==");
    }
    const Bytes next = detail::canonical_bytes(desired);
    for (Bytes guess = detail::canonical_bytes(expected);;) {
      const Bytes old = compare_swap_bytes(at, guess, next, where);
      if (old.bytes == guess.bytes || !is_equal(old.value(), expected)) return old.value();
      guess = old;  // not an await: a second miss means that another thread made progress
    }
  }

  /// Wraps around, for a signed T too.
  T fetch_add(ScLocation at, T n, Where where = Where::current())
    requires(std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(Word))
  {
    Call call(object_, "fetch_add", where, {number_of(at), detail::first_word(n)});
    return noted(call, call.is_abstract()
                           ? specified(call, at, n, sizeof(T))
                           : elements_.fetch_add(at.host, at.index, detail::canonical_bytes(n)));
  }

 private:
  using Bytes = detail::Storage<T>;
  using Elements = std::conditional_t<sizeof(T) <= sizeof(Word), detail::WordElements<T>,
                                      detail::RecordElements<T>>;

  /// What a call scope records of a location.
  [[nodiscard]] Word number_of(ScLocation at) const {
    return static_cast<Word>(at.host) * count_ + at.index;
  }

  static bool is_equal(const T& a, const T& b) {
    if constexpr (detail::NeedsEquality<T>) return std::equal_to<T>()(a, b);
    return false;
  }

  Bytes compare_swap_bytes(ScLocation at, const Bytes& expected, const Bytes& desired,
                           Where where) {
    Call call(object_, "compare_swap", where,
              {number_of(at), detail::first_word(expected), detail::first_word(desired)});
    const Bytes old = call.is_abstract()
                          ? specified(call, at, expected, desired)
                          : elements_.compare_swap(at.host, at.index, expected, desired);
    call.returns(detail::first_word(old));
    return old;
  }

  template <class... Operands>
  [[gnu::cold]] Bytes specified(const Call& call, ScLocation at,
                                const Operands&... operands) const {
    elements_.check(at.host, at.index);
    return spec::perform(call, spec::sc_region(), {number_of(at), spec::encode(operands)...})
        .template value<Bytes>();
  }

  static T noted(const Call& call, const Bytes& result) {
    call.returns(detail::first_word(result));
    return result.value();
  }

  Object object_;
  Elements elements_;
  std::size_t count_;
};

}  // namespace farside
