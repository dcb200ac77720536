#pragma once

#include <concepts>
#include <span>
#include <string>
#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/variables.hpp"

namespace farside {

struct OwnedVarOptions {
  /// The participant that writes.
  Rank owner = 0;
  /// None means every node.
  Ranks participants = {};
};

/// A variable of any size that one node writes and every participant caches, at first all zero
/// bytes. A reader sees a whole value that was stored, and never an older one than it saw before.
/// A writer that stalls or dies blocks no `load`. Each replica takes three times the size of T.
///
/// Any thread may read. Threads of the owner may take turns to store and broadcast; such a call
/// that overlaps another is refused with UsageError.
template <Plain T>
class OwnedVar {
 public:
  OwnedVar(Node& node, std::string_view name, const OwnedVarOptions& options = {},
           Where where = Where::current())
      : object_(node, name,
                "OwnedVar<" + type_name<T>() + ">(owner=" + std::to_string(options.owner) + ")",
                options.participants, where),
        owner_(options.owner),
        value_(object_, owner_, sizeof(T), where) {}

  [[nodiscard]] Rank owner() const { return owner_; }

  /// Reads this node's replica.
  [[nodiscard]] T load(Where where = Where::current()) const {
    return value_.load<T>(Call(object_, "load", where), owner_);
  }

  /// Waits for a value that is `wanted`, and returns it. Values in between may be missed.
  /// Throws PeerError if the owner fails.
  template <std::predicate<const T&> Predicate>
  T await(Predicate wanted, Where where = Where::current()) const {
    const auto load_value = [&] { return load(where); };
    return value_.await<T>(Call(object_, "await", where), owner_, load_value, wanted);
  }

  /// Writes the owner's replica. Throws UsageError on any other node.
  void store(const T& value, Where where = Where::current()) {
    value_.store(Call(object_, "store", where, {detail::first_word(value)}),
                 std::as_bytes(std::span(&value, 1)));
  }

  /// Sends the owner's replica to `to`, or to all other participants. `store` may follow at once.
  Work broadcast(Peers to = {}, Where where = Where::current()) {
    return value_.broadcast<T>(Call(object_, "broadcast", where), to);
  }

 private:
  Object object_;
  Rank owner_;
  detail::ReplicatedValues value_;
};

}  // namespace farside
