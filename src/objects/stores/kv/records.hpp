#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "farside/region.hpp"
#include "objects/stores/kv/layout.hpp"

namespace farside::kv {

/// One thread's memory for the records that it reads and writes.
class RecordScratch {
 public:
  /// At least `words` words for the record that is being read or written.
  [[nodiscard]] std::span<Word> record(std::size_t words) {
    if (record_.size() < words) record_.resize(words);
    return {record_.data(), words};
  }

  /// Where the record lies that was read last, if it is in pieces.
  [[nodiscard]] std::vector<Extent>& pieces() { return pieces_; }

  /// Where the record that is being written lies.
  [[nodiscard]] std::vector<Extent>& extents() { return extents_; }

  /// Room for one get that spans several pieces.
  [[nodiscard]] std::vector<Word>& span_of_pieces() { return span_of_pieces_; }

 private:
  std::vector<Word> record_;
  std::vector<Extent> pieces_;
  std::vector<Extent> extents_;
  std::vector<Word> span_of_pieces_;
};

/// A slot, and what it was seen to hold.
struct SlotRead {
  Remote<Word> slot;
  Word seen = 0;
};

/// A copy of a record, valid until the thread's RecordScratch is used again.
struct Record {
  [[nodiscard]] std::span<const Extent> extents() const {
    return pieces.empty() ? std::span(&first, 1) : pieces;
  }

  Extent first;
  std::span<const Extent> pieces;  ///< Empty if it lies in one extent.
  std::string_view key;
  std::string_view value;  ///< Empty if only the key was asked for.
};

/// How much of a record to read.
enum class Fields : bool { kKey, kKeyAndValue };

/// The records of one host. A record never changes while a slot points to it, and may be reused at
/// once afterwards. So what is read of it counts only if the slot, read later, is still the same.
class Records {
 public:
  Records(Node& node, RemoteSpan<Word> memory);

  [[nodiscard]] const SlotFormat& format() const { return format_; }

  /// What to fetch first of the record that `slot` points to.
  [[nodiscard]] RemoteSpan<Word> prefix(Word slot) const { return words_of(format_.prefix(slot)); }

  /// Returns nothing if the slot has changed.
  std::optional<Record> read(RecordScratch& scratch, SlotRead slot_read, Fields fields);

  /// The same, if `scratch` has the first `fetched` words and the slot was unchanged after them.
  std::optional<Record> read_rest(RecordScratch& scratch, SlotRead slot_read, Fields fields,
                                  std::size_t fetched);

  /// A hint that this thread will soon write the start of `extent`.
  void prefetch(Extent extent) const;

  static std::size_t words_for(std::string_view key, std::string_view value) {
    return 1 + divide_up(key.size() + value.size(), sizeof(Word));
  }

  /// The record of `slot`, from a copy that is known to be right.
  [[nodiscard]] Record decode(const Word* words, Word slot, std::span<const Extent> pieces,
                              Fields fields) const;

  /// Fills `to` with a record that lies in `extents`, and pads it with zeroes.
  static void encode(std::span<Word> to, std::string_view key, std::string_view value,
                     std::span<const Extent> extents);

  /// Posts a new record. It lands before this thread's later atomics.
  void write(RecordScratch& scratch, std::string_view key, std::string_view value,
             std::span<const Extent> extents);

 private:
  [[nodiscard]] RemoteSpan<Word> words_of(Extent extent) const {
    return memory_.subspan(extent.start * kGranuleWords, words_in(extent));
  }
  std::optional<Record> read_pieces(RecordScratch& scratch, SlotRead slot_read, Fields fields,
                                    std::size_t fetched);
  void fetch(RecordScratch& scratch, std::size_t from, std::span<Word> to);

  Node& node_;
  RemoteSpan<Word> memory_;
  SlotFormat format_;
};

}  // namespace farside::kv
