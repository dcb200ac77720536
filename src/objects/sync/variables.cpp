// A replica of ReplicatedValues is a version and a ring of slots. The writer fills the next slot
// and then advances the version, and a reader tries again if the writer may have come round to its
// slot meanwhile. A value that fits a word needs only one slot, and its readers need no version.
//
// No fence is needed. One thread's stores land in order, as do its puts to one peer, and a reader's
// loads are in order too. So a version lands after its own slot and before the next one.
//
// Two threads' puts have no order. So a thread that takes over from another reads the peer's
// replica until that shows the other's last put.

#include "farside/objects/detail/variables.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"

namespace farside::detail {
namespace {

/// The newest value, the one being written, and a third, so that a read survives one new version.
constexpr Word kSlots = 3;
constexpr std::size_t kLineWords = 8;

std::size_t divide_up(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

/// Whole cache lines, since each value has a different writer.
std::size_t words_of_replica(std::size_t value_words) {
  return kLineWords * divide_up(1 + kSlots * value_words, kLineWords);
}

}  // namespace

std::string ReplicatedWord::kind(std::string_view name, const std::string& type,
                                 std::size_t bytes) {
  if (bytes <= sizeof(Word)) return fmt::format("SharedVar<{}>", type);
  throw UsageError(
      fmt::format("\"{}\" is a SharedVar<{}>, but a value of over 8 bytes could tear; use an "
                  "OwnedVar if one node writes it, or else a Versioned",
                  name, type));
}

ReplicatedValues::ReplicatedValues(const Object& object, std::optional<Rank> owner,
                                   std::size_t value_bytes, Where where)
    : object_(object),
      owner_(owner ? std::optional(checked_participant(object, "owner", *owner)) : std::nullopt),
      mine_(owner ? 0 : object.index_of(object.node().rank())),
      value_words_(divide_up(value_bytes, sizeof(Word))),
      replica_words_(words_of_replica(value_words_)),
      words_(object, "cells", (owner ? 1 : object.participants().size()) * replica_words_, {},
             where),
      sent_(static_cast<std::size_t>(object.node().size())),
      senders_(object.node(), sent_.size(), where) {}

void ReplicatedValues::load(const Call& call, Rank writer, std::span<std::byte> value) const {
  const std::size_t index = owner_ ? 0 : object_.index_of(writer);
  if (!call.is_abstract()) return read_replica(index, value);
  spec::decode_bytes(spec::perform(call, specification()).value(), value);
}

void ReplicatedValues::read_replica(std::size_t index, std::span<std::byte> value) const {
  if (value_words_ == 1) {
    const Word word = words_.local(slot(index, 0)).load();
    std::memcpy(value.data(), &word, value.size());
    return;
  }
  const Local<Word> newest = words_.local(version_word(index));
  Word version = newest.load();
  for (;;) {  // not an await: it repeats only if the writer has made progress
    words_.local_span().subspan(slot(index, version), value_words_).bytes().load(value);
    const Word now = newest.load();
    if (now + 1 - version < kSlots) return;  // the writer has started on `now + 1` at most
    version = now;
  }
}

void ReplicatedValues::store(const Call& call, std::span<const std::byte> value) {
  if (owner_) check_caller(object_, "owner", *owner_);
  const OneCaller::Scope alone(caller_, call);
  if (call.is_abstract()) {
    return void(spec::perform(call, specification(), {spec::encode_bytes(value)}));
  }
  if (value_words_ == 1) return words_.local(slot(mine_, 0)).store(first_word_of_bytes(value));
  const Local<Word> newest = words_.local(version_word(mine_));
  const Word version = newest.load() + 1;
  words_.local_span().subspan(slot(mine_, version), value_words_).bytes().store(value);
  newest.store(version);
}

Work ReplicatedValues::broadcast(const Call& call, Peers to, std::span<std::byte> scratch) {
  if (owner_) check_caller(object_, "owner", *owner_);
  const OneCaller::Scope alone(caller_, call);
  const Peers receivers = checked_receivers(object_, to);
  if (call.is_abstract()) {
    return spec::perform(call, specification(), {spec::word_for(receivers)}).work;
  }
  read_replica(mine_, scratch);
  Work work;
  send_to_each(receivers, [&](Rank peer) {
    if (peer != object_.node().rank()) work |= send_to(peer, scratch);
  });
  return work;
}

/// Puts by value, since a put from the replica could read it after the next store.
Work ReplicatedValues::send_to(Rank peer, std::span<const std::byte> value) {
  Node& node = object_.node();
  Sent& sent = sent_[static_cast<std::size_t>(peer)];
  const Local<Word> sender = senders_.local(static_cast<std::size_t>(peer));
  const Word me = static_cast<Word>(node.thread_index()) + 1;
  if (const Word last = sender.load(); last != me && last != 0) {
    node.await_write([&] { return node.read(sent.to) == sent.value; }, {peer});
  }
  const auto put_last = [&](std::size_t at, Word word) {
    const Work work = node.put(words_.on(peer, at), word);
    sender.store(me);
    sent.to = words_.on(peer, at);
    sent.value = word;
    return work;
  };

  // A word that is higher than all sent before needs no version to show that it has landed.
  const bool is_word = value_words_ == 1;
  if (is_word && first_word_of_bytes(value) > sent.highest) {
    sent.highest = first_word_of_bytes(value);
    return put_last(slot(mine_, 0), sent.highest);
  }

  // Each replica has its own versions. Skipping one could overwrite the slot that is being read.
  const Word version = sent.version + 1;
  const Batch batch(node);
  Work work =
      is_word ? node.put(words_.on(peer, slot(mine_, 0)), first_word_of_bytes(value))
              : node.put(words_.span_on(peer).subspan(slot(mine_, version), value_words_).bytes(),
                         value);
  work |= put_last(version_word(mine_), version);
  sent.version = version;
  return work;
}

std::size_t ReplicatedValues::version_word(std::size_t index) const {
  return index * replica_words_;
}

std::size_t ReplicatedValues::slot(std::size_t index, Word version) const {
  return version_word(index) + 1 + version % kSlots * value_words_;
}

const spec::Specification& ReplicatedValues::specification() const {
  return owner_ ? spec::owned_var() : spec::state_table();
}

}  // namespace farside::detail
