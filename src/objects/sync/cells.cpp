// No fence is needed here. One thread's stores land in order, as do its puts to one peer, and a
// reader's loads are in order too. So a version follows its slot and precedes the next one.
//
// Two threads' puts have no order. So a thread that takes over from another reads the peer's copy
// until that shows the other's last put.

#include "farside/objects/detail/cells.hpp"

#include <cstring>

#include "farside/objects/detail/roles.hpp"

namespace farside::detail {
namespace {

/// One that the writer may be filling, the newest, and one so that a read survives a new version.
constexpr Word kSlots = 3;
constexpr std::size_t kLineWords = 8;

std::size_t divide_up(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

/// Whole cache lines, since each cell has another writer.
std::size_t words_of_cell(std::size_t value_words) {
  return kLineWords * divide_up(1 + kSlots * value_words, kLineWords);
}

Word to_word(std::span<const std::byte> value) {
  Word word = 0;
  std::memcpy(&word, value.data(), value.size());
  return word;
}

}  // namespace

Cells::Cells(const Object& object, std::size_t count, std::size_t value_bytes, Where where)
    : object_(object),
      value_words_(divide_up(value_bytes, sizeof(Word))),
      cell_words_(words_of_cell(value_words_)),
      words_(object, "cells", count * cell_words_, {}, where),
      sent_(static_cast<std::size_t>(object.node().size())),
      senders_(object.node(), sent_.size(), where) {}

void Cells::load_bytes(std::size_t cell, std::span<std::byte> value) const {
  if (value_words_ == 1) {
    const Word word = words_.local(slot(cell, 0)).load();
    std::memcpy(value.data(), &word, value.size());
    return;
  }
  const Local<Word> newest = words_.local(head(cell));
  Word version = newest.load();
  for (;;) {  // not an await: it goes round only if the writer has made progress
    words_.local_span().subspan(slot(cell, version), value_words_).bytes().load(value);
    const Word now = newest.load();
    if (now + 1 - version < kSlots) return;  // the writer has started on `now + 1` at most
    version = now;
  }
}

void Cells::store_bytes(std::size_t cell, std::span<const std::byte> value) {
  if (value_words_ == 1) return words_.local(slot(cell, 0)).store(to_word(value));
  const Local<Word> newest = words_.local(head(cell));
  const Word version = newest.load() + 1;
  words_.local_span().subspan(slot(cell, version), value_words_).bytes().store(value);
  newest.store(version);
}

Work Cells::send_bytes(std::size_t cell, std::span<const std::byte> value, Peers to) {
  Work work;
  send_to_each(receivers(object_, to), [&](Rank peer) {
    if (peer != object_.node().rank()) work |= send_to(peer, cell, value);
  });
  return work;
}

/// Puts by value, since a put from the cell could read it after the next store.
Work Cells::send_to(Rank peer, std::size_t cell, std::span<const std::byte> value) {
  Node& node = object_.node();
  Sent& sent = sent_[static_cast<std::size_t>(peer)];
  const Local<Word> sender = senders_.local(static_cast<std::size_t>(peer));
  const Word me = static_cast<Word>(node.thread_index()) + 1;
  if (const Word last = sender.load(); last != me && last != 0) {
    node.await_write([&] { return node.read(sent.to) == sent.value; }, {peer});
  }
  const auto put_last = [&](std::size_t index, Word word) {
    const Work work = node.put(words_.on(peer, index), word);
    sender.store(me);
    sent.to = words_.on(peer, index);
    sent.value = word;
    return work;
  };

  // A word that is the highest so far shows by itself that it has landed.
  const bool is_word = value_words_ == 1;
  if (is_word && to_word(value) > sent.highest) {
    sent.highest = to_word(value);
    return put_last(slot(cell, 0), sent.highest);
  }

  // Each copy has versions of its own, without gaps: a gap could lead to the slot being read.
  const Word version = sent.version + 1;
  const Batch batch(node);
  Work work =
      is_word ? node.put(words_.on(peer, slot(cell, 0)), to_word(value))
              : node.put(words_.span_on(peer).subspan(slot(cell, version), value_words_).bytes(),
                         value);
  work |= put_last(head(cell), version);
  sent.version = version;
  return work;
}

std::size_t Cells::head(std::size_t cell) const { return cell * cell_words_; }

std::size_t Cells::slot(std::size_t cell, Word version) const {
  return head(cell) + 1 + version % kSlots * value_words_;
}

}  // namespace farside::detail
