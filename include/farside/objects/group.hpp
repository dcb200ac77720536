#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/tree.hpp"
#include "farside/objects/detail/value.hpp"

namespace farside {

// Operations for `all_reduce`.

struct Sum {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return static_cast<T>(a + b);
  }
};

struct Min {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return std::min(a, b);
  }
};

struct Max {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return std::max(a, b);
  }
};

struct GroupOptions {
  /// Longer data goes in pieces of this size, one after another. From 1 to 1 GiB.
  std::size_t piece_bytes = std::size_t{64} << 10;
  /// None means every node.
  Ranks participants = {};
};

/// Broadcast and all-reduce. All participants make the same calls in the same order, each from one
/// thread at a time, and nobody returns from a call before all have made it.
///
/// If their calls differ in kind, root, type, length or built-in operation, all throw UsageError,
/// no data changes and the group stays usable. A call throws PeerError if a participant fails.
class Group {
 public:
  Group(Node& node, std::string_view name, const GroupOptions& options = {},
        Where where = Where::current());

  [[nodiscard]] const Ranks& participants() const { return object_.participants(); }

  /// Overwrites everybody's `data` with that of `root`.
  template <Plain T, std::size_t N>
  void broadcast(std::span<T, N> data, Rank root, Where where = Where::current()) {
    const Call call(object_, "broadcast", where, {data.size(), static_cast<Word>(root)});
    run(Kind::kBroadcast, root, elements_of<T>(data), {});
  }

  /// Returns the `value` of `root`.
  template <Plain T>
  [[nodiscard]] T broadcast(T value, Rank root, Where where = Where::current()) {
    Call call(object_, "broadcast", where, {detail::first_word(value), static_cast<Word>(root)});
    run(Kind::kBroadcast, root, elements_of<T>({&value, 1}), {});
    call.returns(detail::first_word(value));
    return value;
  }

  /// Replaces each element with everybody's, combined in the order of their ranks. `operation` must
  /// be associative, up to rounding. All get the same bits, in every run on as many participants.
  template <Plain T, std::size_t N, std::invocable<const T&, const T&> Operation>
  void all_reduce(std::span<T, N> data, Operation operation, Where where = Where::current()) {
    const Call call(object_, "all_reduce", where, {data.size()});
    reduce<T>(data, operation);
  }

  /// The same for one value.
  template <Plain T, std::invocable<const T&, const T&> Operation>
  [[nodiscard]] T all_reduce(T value, Operation operation, Where where = Where::current()) {
    Call call(object_, "all_reduce", where, {detail::first_word(value)});
    reduce<T>({&value, 1}, operation);
    call.returns(detail::first_word(value));
    return value;
  }

 private:
  enum class Kind : std::uint8_t { kBroadcast, kSum, kMin, kMax, kCustom };
  using Bytes = std::span<std::byte>;
  /// Folds the elements of its second argument into those of its first.
  using Combine = std::function<void(Bytes, Bytes)>;
  class Round;

  struct Elements {
    Bytes bytes;
    std::size_t each;
    std::string_view type;
  };

  template <class T>
  static Elements elements_of(std::span<T> data) {
    static const std::string type = type_name<T>();
    return {std::as_writable_bytes(data), sizeof(T), type};
  }

  template <class T, class Operation>
  void reduce(std::span<T> data, Operation& operation) {
    constexpr Kind kKind = std::same_as<Operation, Sum>   ? Kind::kSum
                           : std::same_as<Operation, Min> ? Kind::kMin
                           : std::same_as<Operation, Max> ? Kind::kMax
                                                          : Kind::kCustom;
    run(kKind, 0, elements_of(data), [&operation](Bytes lower, Bytes higher) {
      for (std::size_t at = 0; at < lower.size(); at += sizeof(T)) {
        detail::Storage<T> a;
        detail::Storage<T> b;
        std::memcpy(&a, &lower[at], sizeof(T));
        std::memcpy(&b, &higher[at], sizeof(T));
        const T both = operation(a.value(), b.value());
        std::memcpy(&lower[at], &both, sizeof(T));
      }
    });
  }

  void run(Kind kind, Rank root, const Elements& data, const Combine& combine);

  Object object_;
  std::size_t piece_bytes_;
  detail::Tree tree_;
  PerThread<std::vector<std::byte>> scratch_;
};

}  // namespace farside
