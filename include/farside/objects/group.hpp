#pragma once

#include <algorithm>
#include <concepts>
#include <span>
#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/group.hpp"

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
  /// Longer data goes in pieces of this size, one after another. From 1 to 1 GiB, and no less than
  /// an element to reduce. With N participants, a node keeps up to 3 * ceil(log4 N) + 3 pieces.
  std::size_t piece_bytes = std::size_t{128} << 10;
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
    protocol_.run(Call(object_, "broadcast", where, {data.size(), static_cast<Word>(root)}), root,
                  detail::elements_of<T>(data), {});
  }

  /// Returns the `value` of `root`.
  template <Plain T>
  [[nodiscard]] T broadcast(T value, Rank root, Where where = Where::current()) {
    const Call call(object_, "broadcast", where,
                    {detail::first_word(value), static_cast<Word>(root)});
    return protocol_.run_on_value(call, root, value, {});
  }

  /// Replaces each element with everybody's, combined in the order of their ranks. `operation` must
  /// be associative, up to rounding. All get the same bits, in every run on as many participants.
  ///
  /// Two operations are the same if they have one type and, for pointers, point to one function. A
  /// `std::function` counts as what it holds; captures are not compared. If the operation throws,
  /// the other nodes get UsageError, earlier pieces stay reduced and the group stays usable.
  template <Plain T, std::size_t N, std::invocable<const T&, const T&> Operation>
  void all_reduce(std::span<T, N> data, Operation operation, Where where = Where::current()) {
    protocol_.run(Call(object_, "all_reduce", where, {data.size()}), 0,
                  detail::elements_of<T>(data), detail::reduction_of<T>(operation));
  }

  /// The same for one value.
  template <Plain T, std::invocable<const T&, const T&> Operation>
  [[nodiscard]] T all_reduce(T value, Operation operation, Where where = Where::current()) {
    const Call call(object_, "all_reduce", where, {detail::first_word(value)});
    return protocol_.run_on_value(call, 0, value, detail::reduction_of<T>(operation));
  }

 private:
  Object object_;
  detail::GroupProtocol protocol_;
};

}  // namespace farside
