#pragma once

#include <concepts>
#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/cells.hpp"
#include "farside/objects/detail/one_caller.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/objects/detail/value.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {

struct StateTableOptions {
  /// None means every node.
  Ranks participants = {};
};

/// A row for each participant, which writes its own and caches all others: Derecho's shared state
/// table (Jha et al.). Each row is as an OwnedVar, with the same rule for threads that write.
/// Rows change independently, so several loads are no snapshot.
template <Plain Row>
class StateTable {
 public:
  StateTable(Node& node, std::string_view name, const StateTableOptions& options = {},
             Where where = Where::current())
      : object_(node, name, "StateTable<" + type_name<Row>() + ">", options.participants, where),
        mine_(object_.index_of(node.rank())),
        rows_(object_, participants().size(), sizeof(Row), where) {}

  /// The nodes that have a row, in ascending order.
  [[nodiscard]] const Ranks& participants() const { return object_.participants(); }

  /// Reads this node's copy of the row of `rank`.
  [[nodiscard]] Row load(Rank rank, Where where = Where::current()) const {
    Call call(object_, "load", where, {static_cast<Word>(rank)});
    const std::size_t index = object_.index_of(rank);
    const Row row = call.is_abstract() ? spec::perform(call, spec::state_table()).value<Row>()
                                       : rows_.load<Row>(index);
    call.returns(detail::first_word(row));
    return row;
  }

  /// Waits until the row of `rank` is `wanted`, and returns it. Throws PeerError if `rank` fails.
  template <std::predicate<const Row&> Predicate>
  Row await(Rank rank, Predicate wanted, Where where = Where::current()) const {
    Call call(object_, "await", where, {static_cast<Word>(rank)});
    static_cast<void>(object_.index_of(rank));  // throws if it has no row
    detail::Storage<Row> row = {};
    object_.node().await([&] { return detail::keep_if(load(rank, where), wanted, row); }, {rank});
    call.returns(detail::first_word(row.value()));
    return row.value();
  }

  /// Waits until `done`, which loads any rows, is true. Throws PeerError if a participant fails.
  template <std::predicate Predicate>
  void await(Predicate done, Where where = Where::current()) const {
    const Call call(object_, "await", where);
    object_.node().await(done, participants());
  }

  /// Writes this node's copy of its own row.
  void store(const Row& row, Where where = Where::current()) {
    const Call call(object_, "store", where, {detail::first_word(row)});
    const detail::OneCaller::Scope alone(writer_, call);
    if (call.is_abstract()) {
      spec::perform(call, spec::state_table(), {spec::encode(row)});
      return;
    }
    rows_.store(mine_, row);
  }

  /// Sends this node's row to `to`, or to all other participants. The next `store` need not wait.
  Work broadcast(Peers to = {}, Where where = Where::current()) {
    const Call call(object_, "broadcast", where);
    const detail::OneCaller::Scope alone(writer_, call);
    if (call.is_abstract()) {
      const Word receivers = spec::word_for(detail::receivers(object_, to));
      return spec::perform(call, spec::state_table(), {receivers}).work;
    }
    return rows_.broadcast<Row>(mine_, to);
  }

 private:
  Object object_;
  std::size_t mine_;
  detail::Cells rows_;
  detail::OneCaller writer_;
};

}  // namespace farside
