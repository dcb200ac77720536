#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include "farside/object.hpp"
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
    if (call.is_abstract()) return specified(call, at);
    return noted(call, elements_.read(at.host, at.index));
  }

  void write(ScLocation at, const T& value, Where where = Where::current()) {
    const Call call(object_, "write", where, {number_of(at), detail::first_word(value)});
    if (call.is_abstract()) {
      specified(call, at, value);
      return;
    }
    elements_.exchange(at.host, at.index, value);
  }

  // These return the old value.

  T exchange(ScLocation at, const T& value, Where where = Where::current()) {
    Call call(object_, "exchange", where, {number_of(at), detail::first_word(value)});
    if (call.is_abstract()) return specified(call, at, value);
    return noted(call, elements_.exchange(at.host, at.index, value));
  }

  /// Compares bytes, so T should have no padding.
  T compare_swap(ScLocation at, const T& expected, const T& desired,
                 Where where = Where::current()) {
    Call call(object_, "compare_swap", where,
              {number_of(at), detail::first_word(expected), detail::first_word(desired)});
    if (call.is_abstract()) return specified(call, at, expected, desired);
    return noted(call, elements_.compare_swap(at.host, at.index, expected, desired));
  }

  /// Wraps around, for a signed T too.
  T fetch_add(ScLocation at, T n, Where where = Where::current())
    requires(std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(Word))
  {
    Call call(object_, "fetch_add", where, {number_of(at), detail::first_word(n)});
    if (call.is_abstract()) return specified(call, at, n, sizeof(T));
    return noted(call, elements_.fetch_add(at.host, at.index, n));
  }

 private:
  using Elements = std::conditional_t<sizeof(T) <= sizeof(Word), detail::WordElements<T>,
                                      detail::RecordElements<T>>;

  /// What a call scope records of a location.
  [[nodiscard]] Word number_of(ScLocation at) const {
    return static_cast<Word>(at.host) * count_ + at.index;
  }

  template <class... Operands>
  [[gnu::cold]] T specified(const Call& call, ScLocation at, const Operands&... operands) const {
    elements_.check(at.host, at.index);
    const spec::Effect effect =
        spec::perform(call, spec::sc_region(), {number_of(at), spec::encode(operands)...});
    return effect.result ? noted(call, effect.value<T>()) : effect.value<T>();
  }

  static T noted(const Call& call, const T& result) {
    call.returns(detail::first_word(result));
    return result;
  }

  Object object_;
  Elements elements_;
  std::size_t count_;
};

}  // namespace farside
