#pragma once

#include <optional>
#include <string_view>

#include "objects/kv/heap.hpp"

namespace farside::kv {

/// A slot, and what it was seen to hold.
struct Sighting {
  Remote<Word> slot;
  Word seen = 0;
};

/// Where a record lies, and its size.
struct Placement {
  Extent first;
  std::size_t words = 0;
};

/// A copy of a record, valid until the thread's Scratch is used again.
struct Record {
  Placement placement;
  std::string_view key;
  std::string_view value;  ///< Empty if only the key was asked for.
};

enum class Reading : bool { kKey, kKeyAndValue };

/// The records of one host. A record never changes while a slot points to it, and may be reused at
/// once afterwards. So what is read of it counts only if the slot, read later, is still the same.
class Records {
 public:
  Records(Node& node, RemoteSpan<Word> memory, RemoteSpan<Word> bitmap);

  [[nodiscard]] const SlotFormat& format() const { return format_; }

  /// What to fetch first of the record that `slot` points to.
  [[nodiscard]] RemoteSpan<Word> front(Word slot) const { return words_of(format_.front(slot)); }

  /// Nothing if the slot has changed.
  std::optional<Record> read(Scratch& scratch, Sighting sighting, Reading reading);

  /// The same, if `scratch` has the first `fetched` words and the slot has outlasted them.
  std::optional<Record> read_on(Scratch& scratch, Sighting sighting, Reading reading,
                                std::size_t fetched);

  /// Posts a new record, which lands before this thread's later atomics. Nothing if it has no room.
  std::optional<Placement> write(Scratch& scratch, std::string_view key, std::string_view value);

  // Each frees a record that no slot points to. The caller then passes a global fence.

  /// For a thread that is likely to write the same size again.
  void recycle(Scratch& scratch, Placement record);
  void release(Scratch& scratch, Placement record);

 private:
  [[nodiscard]] RemoteSpan<Word> words_of(Extent extent) const {
    return memory_.subspan(extent.start * kGranuleWords, extent.words());
  }
  bool follow_links(Sighting sighting, Placement record, std::span<Word> to);

  Node& node_;
  RemoteSpan<Word> memory_;
  SlotFormat format_;
  Heap heap_;
};

}  // namespace farside::kv
