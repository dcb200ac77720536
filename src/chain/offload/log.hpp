#pragma once

// The circular log that holds a table's entries.

#include <bit>
#include <cstddef>
#include <cstring>
#include <span>

#include "chain/offload/layout.hpp"

namespace farside::chain::offload {

/// A table's memory, for its writer. Every store is of one word and in order, so a reader or the
/// next writer finds a prefix of them.
///
/// Entries lie between the tail and the head, which count bytes and never wrap. A chain's grant is
/// read-only, so it cannot tell the writer that it is reading. Instead the writer publishes the
/// epoch, which is the tail divided by the grace. A chain that starts in some epoch reaches only
/// entries that are then ahead of the tail, and those stay intact until the epoch has advanced
/// twice.
class Log {
 public:
  Log(std::span<std::byte> memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  [[nodiscard]] Word load(Word offset) const {
    return __atomic_load_n(word(offset), __ATOMIC_ACQUIRE);
  }
  void store(Word offset, Word value) { __atomic_store_n(word(offset), value, __ATOMIC_RELEASE); }

  [[nodiscard]] EntryRef link_at(Word offset) const {
    return std::bit_cast<EntryRef>(load(offset));
  }
  [[nodiscard]] std::span<const std::byte> entry(EntryRef link) const {
    return memory_.subspan(link.offset, link.size);
  }

  [[nodiscard]] Word used() const { return load(kHeadAt) - load(kTailAt); }

  /// The entry at the tail, live or dead. There must be one.
  [[nodiscard]] EntryRef oldest() const {
    const Word offset = offset_of(load(kTailAt));
    const auto bytes = memory_.subspan(offset, layout_.largest_entry());
    return EntryRef::to(offset, entry_size(key_of(bytes).size(), value_of(bytes).size()));
  }

  /// Writes `entry` at the head, with `next` as its link, and links it at `place`.
  void append(std::span<const std::byte> entry, EntryRef next, Word place) {
    const EntryRef link = EntryRef::to(offset_of(load(kHeadAt)), entry.size());
    store(link.offset, std::bit_cast<Word>(next));
    for (Word at = sizeof(EntryRef); at < entry.size(); at += sizeof(Word)) {
      Word part = 0;
      std::memcpy(&part, &entry[at], sizeof(Word));
      store(link.offset + at, part);
    }
    store(place, std::bit_cast<Word>(link));
    advance_head_past(link);  // last, so that a writer that dies earlier leaks nothing
  }

  /// Moves the head past a linked entry, if it is not past it yet.
  void advance_head_past(EntryRef link) {
    const Word head = load(kHeadAt);
    if (link.offset == offset_of(head)) store(kHeadAt, head + link.size);
  }

  /// Moves the tail over `size` bytes to which nothing links, and the epoch with it.
  void reclaim(Word size) {
    const Word tail = load(kTailAt) + size;
    store(kTailAt, tail);
    const Word epoch = tail / layout_.options().grace;
    if (epoch != load(kEpochAt)) store(kEpochAt, epoch);
  }

 private:
  [[nodiscard]] Word* word(Word offset) const { return reinterpret_cast<Word*>(&memory_[offset]); }
  [[nodiscard]] Word offset_of(Word position) const {
    return layout_.log_at() + position % layout_.log_size();
  }

  std::span<std::byte> memory_;
  Layout layout_;
};

}  // namespace farside::chain::offload
