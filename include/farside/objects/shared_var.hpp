#pragma once

#include <string>
#include <string_view>

#include "farside/error.hpp"
#include "farside/object.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/objects/detail/value.hpp"
#include "farside/region.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {

struct SharedVarOptions {
  /// None means every node.
  Ranks participants = {};
};

/// A variable with a replica on each participant, at first all zero bytes. Any thread may store and
/// broadcast. A load gives a whole value, but nothing keeps the replicas equal.
///
/// T must fit a word, or construction throws UsageError. OwnedVar and Versioned take any size.
template <Plain T>
class SharedVar {
 public:
  SharedVar(Node& node, std::string_view name, const SharedVarOptions& options = {},
            Where where = Where::current())
      : object_(node, name, checked_kind(name), options.participants, where),
        replica_(object_, "replica", 1, {}, where) {}

  /// Reads this node's replica.
  [[nodiscard]] T load(Where where = Where::current()) const {
    Call call(object_, "load", where);
    const T value = call.is_abstract() ? spec::perform(call, spec::shared_var()).value<T>()
                                       : detail::from_word<T>(replica_.local().load());
    call.returns(detail::first_word(value));
    return value;
  }

  /// Writes this node's replica.
  void store(const T& value, Where where = Where::current()) {
    const Call call(object_, "store", where, {detail::first_word(value)});
    if (call.is_abstract()) {
      spec::perform(call, spec::shared_var());
      return;
    }
    replica_.local().store(detail::first_word(value));
  }

  /// Puts what this node's replica holds now into those of `to`, or of all other participants.
  Work broadcast(Peers to = {}, Where where = Where::current()) {
    const Call call(object_, "broadcast", where);
    const Peers receivers = detail::receivers(object_, to);
    if (call.is_abstract()) {
      return spec::perform(call, spec::shared_var(), {spec::word_for(receivers)}).work;
    }
    Node& node = object_.node();
    const Word value = replica_.local().load();
    Work work;
    detail::send_to_each(receivers, [&](Rank peer) {
      if (peer != node.rank()) work |= node.put(replica_.on(peer), value);
    });
    return work;
  }

 private:
  static std::string checked_kind(std::string_view name) {
    std::string kind = "SharedVar<" + type_name<T>() + ">";
    if (sizeof(T) <= sizeof(Word)) return kind;
    throw UsageError("\"" + std::string(name) + "\" is a " + kind +
                     ", but a value of over 8 bytes could tear; use an OwnedVar if one node "
                     "writes it, or else a Versioned");
  }

  Object object_;
  Region<Word> replica_;
};

}  // namespace farside
