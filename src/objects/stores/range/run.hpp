#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "farside/local.hpp"
#include "objects/stores/range/entry.hpp"
#include "objects/stores/range/merge.hpp"

namespace farside::range {

/// A position in a run, as the amount that precedes it.
struct RunPosition {
  std::uint64_t bytes = 0;
  std::uint32_t values = 0;
  std::uint32_t tombstones = 0;
};

/// A reader's copy of the sparse index of a run. A run is cut into blocks of whole entries. Its
/// index has an entry for each, from the block's first key to the RunPosition before it, and a last
/// entry with the run's total.
class Index {
 public:
  /// What a block's entry in the index takes beside its key.
  static constexpr std::size_t kEntryOverhead = Entry::kHeaderBytes + sizeof(RunPosition);

  /// An empty string is the index of an empty run.
  void assign(std::string encoded);

  [[nodiscard]] std::size_t blocks() const { return heads_.size(); }
  [[nodiscard]] std::string_view first_key(std::size_t block) const {
    return Entry(&encoded_[blocks_[block].entry]).key();
  }

  /// `block` may be `blocks()`.
  [[nodiscard]] const RunPosition& before(std::size_t block) const { return blocks_[block].before; }
  [[nodiscard]] const RunPosition& total() const { return blocks_.back().before; }

  /// The first block with no key less than `key`, or `blocks()`.
  [[nodiscard]] std::size_t lower_bound(std::string_view key) const;

 private:
  struct Block {
    std::size_t entry = 0;  ///< In `encoded_`.
    RunPosition before;
  };

  [[nodiscard]] Word head_of(std::string_view key) const;

  std::string encoded_;
  std::vector<Block> blocks_ = std::vector<Block>(1);
  std::size_t shared_ = 0;   ///< The length of the prefix that all first keys have in common.
  std::vector<Word> heads_;  ///< The next 8 bytes of each, which settle most comparisons.
};

/// Writes a run and its index into network memory that no reader is in.
class RunBuilder {
 public:
  /// The most that the index of a run of `bytes` can take.
  static std::size_t index_room(std::size_t bytes, std::size_t spacing);

  RunBuilder(LocalSpan<Word> index, LocalSpan<Word> entries, std::size_t spacing);

  /// In ascending order of keys. A long entry starts a block, so that those who read its neighbours
  /// need not fetch it.
  void add(Entry entry) {
    const std::size_t worth = spacing_ * (Index::kEntryOverhead + entry.key().size());
    if (position_.bytes == 0 || position_.bytes - block_start_ >= worth || entry.size() >= worth) {
      start_block(entry.key());
    }
    entries_.write(entry.bytes());
    position_.bytes += entry.size();
    ++(entry.is_tombstone() ? position_.tombstones : position_.values);
  }

  /// Returns the size of the index in bytes: 0 if the run is empty.
  std::size_t finish();

 private:
  /// Gathers bytes, and stores them a chunk at a time.
  class ChunkWriter {
   public:
    explicit ChunkWriter(LocalSpan<Word> to);
    void write(std::string_view bytes) {
      if (bytes.size() >= kChunkBytes - gathered_) return write_in_parts(bytes);
      std::memcpy(&chunk_[gathered_], bytes.data(), bytes.size());
      prefetch_entry(to_, stored_ + gathered_);
      gathered_ += bytes.size();
    }
    /// Returns how many were written in all.
    std::size_t finish();

   private:
    void write_in_parts(std::string_view bytes);
    void store();

    LocalSpan<std::byte> to_;
    std::size_t stored_ = 0;
    std::string chunk_;
    std::size_t gathered_ = 0;
  };

  void start_block(std::string_view key);

  ChunkWriter index_;
  ChunkWriter entries_;
  std::size_t spacing_;
  RunPosition position_;
  std::size_t block_start_ = 0;
  std::string encoded_;
};

}  // namespace farside::range
