#pragma once

// A long transfer is cut into pieces at word boundaries of the remote memory. If the local memory
// is aligned differently, each cut falls inside a local word. These two classes still read or write
// such a word with a single access, so that it cannot tear.

#include <array>
#include <cstddef>
#include <span>

#include "farside/types.hpp"

namespace farside::fabric {

/// Copies network memory out, a piece at a time.
class WordReader {
 public:
  explicit WordReader(std::span<const std::byte> source) : unread_(source) {}

  /// Copies the next `size` bytes, which must exist, to `to`.
  void read(std::byte* to, std::size_t size);

 private:
  std::span<const std::byte> unread_;
  std::array<std::byte, sizeof(Word)> split_word_ = {};
  std::size_t held_ = 0;  ///< This many bytes at the end of `split_word_` come next.
};

/// Fills network memory, a piece at a time.
class WordWriter {
 public:
  explicit WordWriter(std::span<std::byte> destination) : unwritten_(destination) {}

  /// Adds the next `size` bytes, which must fit.
  void write(const std::byte* from, std::size_t size);

 private:
  std::span<std::byte> unwritten_;
  std::array<std::byte, sizeof(Word)> split_word_ = {};
  std::size_t held_ = 0;  ///< This many bytes of `split_word_` wait for the rest of their word.
};

}  // namespace farside::fabric
