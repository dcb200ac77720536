#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "objects/stores/kv/scratch.hpp"

namespace farside::kv {

/// A slot, and what it was seen to hold.
struct Sighting {
  Remote<Word> slot;
  Word seen = 0;
};

/// A copy of a record, valid until the thread's Scratch is used again.
struct Record {
  [[nodiscard]] std::span<const Extent> extents() const {
    return pieces.empty() ? std::span(&first, 1) : pieces;
  }

  Extent first;
  std::span<const Extent> pieces;  ///< Empty if it lies in one extent.
  std::string_view key;
  std::string_view value;    ///< Empty if only the key was asked for.
  bool is_confirmed = true;  ///< The slot was still the same afterwards.
};

enum class Reading : bool { kKey, kKeyAndValue };

/// The records of one host. A record never changes while a slot points to it, and may be reused at
/// once afterwards. So what is read of it counts only if the slot, read later, is still the same.
class Records {
 public:
  Records(Node& node, RemoteSpan<Word> memory);

  [[nodiscard]] const SlotFormat& format() const { return format_; }

  /// What to fetch first of the record that `slot` points to.
  [[nodiscard]] RemoteSpan<Word> front(Word slot) const { return words_of(format_.front(slot)); }

  /// Nothing if the slot has changed. A short record that seems to have the key `to_swap` is not
  /// confirmed, since the caller's swap of the slot does that.
  std::optional<Record> read(Scratch& scratch, Sighting sighting, Reading reading,
                             std::optional<std::string_view> to_swap = {});

  /// The same, if `scratch` has the first `fetched` words and the slot has outlasted them.
  std::optional<Record> read_on(Scratch& scratch, Sighting sighting, Reading reading,
                                std::size_t fetched);

  static std::size_t words_for(std::string_view key, std::string_view value) {
    return 1 + divide_up(key.size() + value.size(), sizeof(Word));
  }

  /// Posts a new record to `scratch.extents()`. It lands before this thread's later atomics.
  void write(Scratch& scratch, std::string_view key, std::string_view value);

 private:
  [[nodiscard]] RemoteSpan<Word> words_of(Extent extent) const {
    return memory_.subspan(extent.start * kGranuleWords, words_in(extent));
  }
  std::optional<Record> read_pieces(Scratch& scratch, Sighting sighting, Reading reading,
                                    std::size_t fetched);
  void fetch(Scratch& scratch, std::size_t from, std::span<Word> to);

  Node& node_;
  RemoteSpan<Word> memory_;
  SlotFormat format_;
};

}  // namespace farside::kv
