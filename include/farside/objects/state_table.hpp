#pragma once

#include <concepts>
#include <span>
#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/variables.hpp"

namespace farside {

struct StateTableOptions {
  /// None means every node.
  Ranks participants = {};
};

/// A row for each participant, which writes its own and caches all others: Derecho's shared state
/// table (Jha et al.). Each row behaves as an OwnedVar, with the same rule for threads that write.
/// Rows change independently, so several loads are not a snapshot.
template <Plain Row>
class StateTable {
 public:
  StateTable(Node& node, std::string_view name, const StateTableOptions& options = {},
             Where where = Where::current())
      : object_(node, name, "StateTable<" + type_name<Row>() + ">", options.participants, where),
        rows_(object_, std::nullopt, sizeof(Row), where) {}

  /// The nodes that have a row, in ascending order.
  [[nodiscard]] const Ranks& participants() const { return object_.participants(); }

  /// Reads this node's replica of the row of `rank`.
  [[nodiscard]] Row load(Rank rank, Where where = Where::current()) const {
    return rows_.load<Row>(Call(object_, "load", where, {static_cast<Word>(rank)}), rank);
  }

  /// Waits until the row of `rank` is `wanted`, and returns it. Throws PeerError if `rank` fails.
  template <std::predicate<const Row&> Predicate>
  Row await(Rank rank, Predicate wanted, Where where = Where::current()) const {
    const Call call(object_, "await", where, {static_cast<Word>(rank)});
    return rows_.await<Row>(
        call, rank, [&] { return load(rank, where); }, wanted);
  }

  /// Waits until `done`, which loads any rows, is true. Throws PeerError if a participant fails.
  template <std::predicate Predicate>
  void await(Predicate done, Where where = Where::current()) const {
    const Call call(object_, "await", where);
    object_.node().await(done, participants());
  }

  /// Writes this node's replica of its own row.
  void store(const Row& row, Where where = Where::current()) {
    rows_.store(Call(object_, "store", where, {detail::first_word(row)}),
                std::as_bytes(std::span(&row, 1)));
  }

  /// Sends this node's row to `to`, or to all other participants. `store` may follow at once.
  Work broadcast(Peers to = {}, Where where = Where::current()) {
    return rows_.broadcast<Row>(Call(object_, "broadcast", where), to);
  }

 private:
  Object object_;
  detail::ReplicatedValues rows_;
};

}  // namespace farside
