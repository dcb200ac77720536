#pragma once

// The code behind SharedVar, OwnedVar and StateTable. Each method serves the `call` that it is
// given, and runs the specification instead if that call is abstract.

#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/objects/detail/one_caller.hpp"
#include "farside/objects/detail/words.hpp"
#include "farside/region.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside::detail {

/// A word with a replica on every participant, which any thread may write.
class ReplicatedWord {
 public:
  /// The kind of a SharedVar of that `type`. Throws UsageError unless its `bytes` fit a word.
  static std::string kind(std::string_view name, const std::string& type, std::size_t bytes);

  ReplicatedWord(const Object& object, Where where) : replica_(object, "replica", 1, {}, where) {}

  [[nodiscard]] Word load(const Call& call) const {
    return call.returns(call.is_abstract() ? spec::perform(call, spec::shared_var()).value()
                                           : replica_.local().load());
  }

  void store(const Call& call, Word word) {
    if (call.is_abstract()) return void(spec::perform(call, spec::shared_var()));
    replica_.local().store(word);
  }

  Work broadcast(const Call& call, Peers to) {
    const Peers receivers = checked_receivers(call.object(), to);
    if (call.is_abstract()) {
      return spec::perform(call, spec::shared_var(), {spec::word_for(receivers)}).work;
    }
    Node& node = call.object().node();
    const Word value = replica_.local().load();
    Work work;
    send_to_each(receivers, [&](Rank peer) {
      if (peer != node.rank()) work |= node.put(replica_.on(peer), value);
    });
    return work;
  }

 private:
  Region<Word> replica_;
};

/// Values of one size, each with a single writing node and a replica on every participant. Readers
/// see whole values, in order, and never wait for the writer.
class ReplicatedValues {
 public:
  /// There is one value if there is an `owner`, and else one for each participant.
  ReplicatedValues(const Object& object, std::optional<Rank> owner, std::size_t value_bytes,
                   Where where);

  template <Plain T>
  [[nodiscard]] T load(const Call& call, Rank writer) const {
    Storage<T> value;
    load(call, writer, value.bytes);
    call.returns(first_word(value));
    return value.value();
  }

  /// Repeats `load_value` until its result is `wanted`.
  template <Plain T, class Load, class Predicate>
  T await(const Call& call, Rank writer, Load load_value, Predicate& wanted) const {
    static_cast<void>(object_.index_of(writer));  // throws if it takes no part
    Storage<T> kept = {};
    const auto attempt = [&] {  // one that fails must change nothing, not even `kept`
      const T value = load_value();
      if (!wanted(value)) return false;
      std::memcpy(kept.bytes.data(), &value, sizeof value);
      return true;
    };
    object_.node().await(attempt, {writer});
    call.returns(first_word(kept));
    return kept.value();
  }

  // These two act on the value that this node writes.
  void store(const Call& call, std::span<const std::byte> value);
  template <Plain T>
  Work broadcast(const Call& call, Peers to) {
    Storage<T> scratch;
    return broadcast(call, to, scratch.bytes);
  }

 private:
  /// What this node has sent to one peer.
  struct Sent {
    Word version = 0;
    Word highest = 0;  ///< The highest value, if values fit a word.
    Remote<Word> to;   ///< Where the last put went,
    Word value = 0;    ///< and what it wrote, which that word had never held before.
  };

  void load(const Call& call, Rank writer, std::span<std::byte> value) const;
  Work broadcast(const Call& call, Peers to, std::span<std::byte> scratch);
  void read_replica(std::size_t index, std::span<std::byte> value) const;
  Work send_to(Rank peer, std::span<const std::byte> value);
  [[nodiscard]] const spec::Specification& specification() const;

  // Where the version and a slot of the value with that index are in `words_`.
  [[nodiscard]] std::size_t version_word(std::size_t index) const;
  [[nodiscard]] std::size_t slot(std::size_t index, Word version) const;

  const Object& object_;
  std::optional<Rank> owner_;
  std::size_t mine_;  ///< The index of the value that this node writes.
  std::size_t value_words_;
  std::size_t replica_words_;
  Region<Word> words_;
  std::vector<Sent> sent_;  ///< By rank.
  /// By rank: 1 more than the thread that made the last put there, or 0. It is in network memory,
  /// since the checker counts entering `caller_` as a fence only after a store to such memory.
  Buffer<Word> senders_;
  OneCaller caller_;
};

}  // namespace farside::detail
