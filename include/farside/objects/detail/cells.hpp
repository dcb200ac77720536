#pragma once

#include <span>
#include <vector>

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// Values of one size with a copy on every participant. Each node writes at most one cell, from
/// one thread at a time. Readers see whole values, in order, and never wait for the writer.
///
/// A cell is a version and a ring of slots: the writer fills the next slot and then advances the
/// version, and a reader tries again if the writer may have come round to its slot meanwhile. A
/// value that fits a word needs one slot only, and its readers no version.
class Cells {
 public:
  Cells(const Object& object, std::size_t count, std::size_t value_bytes, Where where);

  template <Plain T>
  [[nodiscard]] T load(std::size_t cell) const {
    Storage<T> value;
    load_bytes(cell, value.bytes);
    return value.value();
  }

  /// Writes this node's copy.
  template <Plain T>
  void store(std::size_t cell, const T& value) {
    store_bytes(cell, std::as_bytes(std::span(&value, 1)));
  }

  /// Sends this node's copy to other nodes; to all of them if `to` is empty.
  template <Plain T>
  Work broadcast(std::size_t cell, Peers to) {
    Storage<T> value;
    load_bytes(cell, value.bytes);
    return send_bytes(cell, value.bytes, to);
  }

 private:
  /// What this node has sent to another.
  struct Sent {
    Word version = 0;
    Word highest = 0;  ///< Of the values that fit a word.
    // The last put: its word, and its value, which that word has never held before.
    Remote<Word> to;
    Word value = 0;
  };

  void load_bytes(std::size_t cell, std::span<std::byte> value) const;
  void store_bytes(std::size_t cell, std::span<const std::byte> value);
  Work send_bytes(std::size_t cell, std::span<const std::byte> value, Peers to);
  Work send_to(Rank peer, std::size_t cell, std::span<const std::byte> value);

  // Indices into `words_`.
  [[nodiscard]] std::size_t head(std::size_t cell) const;
  [[nodiscard]] std::size_t slot(std::size_t cell, Word version) const;

  const Object& object_;
  std::size_t value_words_;
  std::size_t cell_words_;
  Region<Word> words_;
  std::vector<Sent> sent_;  ///< By rank.
  Buffer<Word> senders_;    ///< By rank: 1 more than the thread that made the last put there, or 0.
};

}  // namespace farside::detail
