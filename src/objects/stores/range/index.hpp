#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "objects/stores/range/entry.hpp"

namespace farside::range {

/// What precedes a place in a run.
struct Tally {
  std::uint64_t bytes = 0;
  std::uint32_t values = 0;
  std::uint32_t tombstones = 0;
};

/// A reader's copy of the sparse index of a run. A run is cut into blocks of whole entries. Its
/// index has an entry for each, from the block's first key to the Tally before it, and a last entry
/// with the run's total.
class Index {
 public:
  /// What a block's entry in the index takes beside its key.
  static constexpr std::size_t kEntryOverhead = Entry::kHeaderBytes + sizeof(Tally);

  /// Nothing is the index of an empty run.
  void assign(std::string encoded);

  [[nodiscard]] std::size_t blocks() const { return heads_.size(); }
  [[nodiscard]] std::string_view first_key(std::size_t block) const {
    return Entry(&encoded_[blocks_[block].entry]).key();
  }

  /// `block` may be `blocks()`.
  [[nodiscard]] const Tally& before(std::size_t block) const { return blocks_[block].before; }
  [[nodiscard]] const Tally& total() const { return blocks_.back().before; }

  /// The first block with no key less than `key`, or `blocks()`.
  [[nodiscard]] std::size_t lower_bound(std::string_view key) const;

 private:
  struct Block {
    std::size_t entry = 0;  ///< In `encoded_`.
    Tally before;
  };

  [[nodiscard]] Word head_of(std::string_view key) const;

  std::string encoded_;
  std::vector<Block> blocks_ = std::vector<Block>(1);
  std::size_t shared_ = 0;   ///< The length of the prefix that all first keys have in common.
  std::vector<Word> heads_;  ///< The word after it in each: a search seldom looks further.
};

}  // namespace farside::range
