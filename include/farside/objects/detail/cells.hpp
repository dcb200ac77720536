#pragma once

#include <span>

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// Values of one size with a copy on every participant. Each cell has one writer, and each node
/// writes at most one cell. Readers see whole values, in order, and never wait for the writer.
///
/// A value that fits a word is that word. A longer one is a version and a ring of slots: the writer
/// fills the next slot and then advances the version, and a reader tries again if the writer may
/// have come round to its slot meanwhile.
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
  Buffer<Word> sent_;  ///< By rank: the last version that this node sent there.
};

}  // namespace farside::detail
