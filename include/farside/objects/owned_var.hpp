#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/cells.hpp"
#include "farside/objects/detail/one_caller.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/objects/detail/value.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {

struct OwnedVarOptions {
  /// The participant that writes.
  Rank owner = 0;
  /// None means every node.
  Ranks participants = {};
};

/// A variable of any size that one node writes and every participant caches, at first all zero
/// bytes. A reader sees a whole value that was stored, and never an older one than it saw before.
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
        owner_(detail::participant(object_, "owner", options.owner)),
        cell_(object_, 1, sizeof(T), where) {}

  [[nodiscard]] Rank owner() const { return owner_; }

  /// Reads this node's copy.
  [[nodiscard]] T load(Where where = Where::current()) const {
    Call call(object_, "load", where);
    const T value =
        call.is_abstract() ? spec::perform(call, spec::owned_var()).value<T>() : cell_.load<T>(0);
    call.returns(detail::first_word(value));
    return value;
  }

  /// Waits for a value that is `wanted`, and returns it. Values in between may be missed.
  /// Throws PeerError if the owner fails.
  template <std::predicate<const T&> Predicate>
  T await(Predicate wanted, Where where = Where::current()) const {
    Call call(object_, "await", where);
    detail::Storage<T> value = {};
    object_.node().await([&] { return detail::keep_if(load(where), wanted, value); }, {owner_});
    call.returns(detail::first_word(value.value()));
    return value.value();
  }

  /// Writes the owner's copy. Throws UsageError on any other node.
  void store(const T& value, Where where = Where::current()) {
    const Call call(object_, "store", where, {detail::first_word(value)});
    detail::check_caller(object_, "owner", owner_);
    const detail::OneCaller::Scope alone(writer_, call);
    if (call.is_abstract()) {
      spec::perform(call, spec::owned_var(), {spec::encode(value)});
      return;
    }
    cell_.store(0, value);
  }

  /// Sends the owner's copy to `to`, or to all other participants. The next `store` need not wait.
  Work broadcast(Peers to = {}, Where where = Where::current()) {
    const Call call(object_, "broadcast", where);
    detail::check_caller(object_, "owner", owner_);
    const detail::OneCaller::Scope alone(writer_, call);
    if (call.is_abstract()) {
      const Word receivers = spec::word_for(detail::receivers(object_, to));
      return spec::perform(call, spec::owned_var(), {receivers}).work;
    }
    return cell_.broadcast<T>(0, to);
  }

 private:
  Object object_;
  Rank owner_;
  detail::Cells cell_;
  detail::OneCaller writer_;
};

}  // namespace farside
