#pragma once

#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/variables.hpp"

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
      : object_(node, name, detail::ReplicatedWord::kind(name, type_name<T>(), sizeof(T)),
                options.participants, where),
        word_(object_, where) {}

  /// Reads this node's replica.
  [[nodiscard]] T load(Where where = Where::current()) const {
    return detail::from_word<T>(word_.load(Call(object_, "load", where)));
  }

  /// Writes this node's replica.
  void store(const T& value, Where where = Where::current()) {
    const Word word = detail::first_word(value);
    word_.store(Call(object_, "store", where, {word}), word);
  }

  /// Puts what this node's replica holds now into those of `to`, or of all other participants.
  Work broadcast(Peers to = {}, Where where = Where::current()) {
    return word_.broadcast(Call(object_, "broadcast", where), to);
  }

 private:
  Object object_;
  detail::ReplicatedWord word_;
};

}  // namespace farside
