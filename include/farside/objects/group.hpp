#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/interruption.hpp"
#include "farside/objects/detail/one_caller.hpp"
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

/// Broadcast and all-reduce. All participants make the same calls in the same order, and nobody
/// returns from a call before all have made it. Threads of a node may take turns; a call that
/// overlaps another is refused with UsageError.
///
/// If the participants' calls differ in kind, root, type, length or operation, all throw
/// UsageError, no data changes and the group stays usable. A call throws PeerError if a participant
/// fails. Once a wait inside a call has thrown, later calls throw too.
class Group {
 public:
  Group(Node& node, std::string_view name, const GroupOptions& options = {},
        Where where = Where::current());

  [[nodiscard]] const Ranks& participants() const { return object_.participants(); }

  /// Overwrites everybody's `data` with that of `root`.
  template <Plain T, std::size_t N>
  void broadcast(std::span<T, N> data, Rank root, Where where = Where::current()) {
    const Call call(object_, "broadcast", where, {data.size(), static_cast<Word>(root)});
    run(root, elements_of<T>(data), {});
  }

  /// Returns the `value` of `root`.
  template <Plain T>
  [[nodiscard]] T broadcast(T value, Rank root, Where where = Where::current()) {
    Call call(object_, "broadcast", where, {detail::first_word(value), static_cast<Word>(root)});
    run(root, elements_of<T>({&value, 1}), {});
    call.returns(detail::first_word(value));
    return value;
  }

  /// Replaces each element with everybody's, combined in the order of their ranks. `operation` must
  /// be associative, up to rounding. All get the same bits, in every run on as many participants.
  /// Two operations are the same if they have one type, and point to one function if to any.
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
  using Bytes = std::span<std::byte>;
  /// Folds the elements of its second argument into those of its first.
  using Combine = std::function<void(Bytes, Bytes)>;
  class Round;

  struct Elements {
    Bytes bytes;
    std::size_t each;
    std::string_view type;
  };

  /// An operation, with its type erased. A broadcast has none.
  struct Reduction {
    Combine combine;
    const std::type_info* type = nullptr;
    std::uintptr_t function = 0;  ///< The address of the function that it points to, or 0.
  };

  template <class T>
  static Elements elements_of(std::span<T> data) {
    static const std::string type = type_name<T>();
    return {std::as_writable_bytes(data), sizeof(T), type};
  }

  template <class T, class Operation>
  void reduce(std::span<T> data, Operation& operation) {
    const auto combine = [&operation](Bytes lower, Bytes higher) {
      for (std::size_t at = 0; at < lower.size(); at += sizeof(T)) {
        detail::Storage<T> a;
        detail::Storage<T> b;
        std::memcpy(&a, &lower[at], sizeof(T));
        std::memcpy(&b, &higher[at], sizeof(T));
        const T both = operation(a.value(), b.value());
        std::memcpy(&lower[at], &both, sizeof(T));
      }
    };
    run(0, elements_of(data), {combine, &type_of(operation), function_of(operation)});
  }

  template <class Operation>
  static const std::type_info& type_of(const Operation& /*operation*/) {
    return typeid(Operation);
  }
  template <class Signature>
  static const std::type_info& type_of(const std::function<Signature>& operation) {
    return operation.target_type();
  }

  template <class Operation>
  static std::uintptr_t function_of(const Operation& operation) {
    if constexpr (std::is_pointer_v<Operation>) return reinterpret_cast<std::uintptr_t>(operation);
    return 0;
  }
  template <class Signature>
  static std::uintptr_t function_of(const std::function<Signature>& operation) {
    const auto* pointer = operation.template target<Signature*>();
    return pointer == nullptr ? 0 : function_of(*pointer);
  }

  void run(Rank root, const Elements& data, const Reduction& reduction);
  /// The bytes of `data` in each piece; 0 if the call is one that no group of this kind can serve.
  [[nodiscard]] std::size_t stride_of(Rank root, const Elements& data, bool reduces) const;

  Object object_;
  std::size_t piece_bytes_;
  detail::Tree tree_;
  std::vector<std::byte> scratch_;
  detail::OneCaller caller_;
  detail::Interruption interruption_;
};

}  // namespace farside
