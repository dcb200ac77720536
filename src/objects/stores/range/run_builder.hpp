#pragma once

#include <string>
#include <string_view>

#include "farside/local.hpp"
#include "objects/stores/range/index.hpp"
#include "objects/stores/range/merge.hpp"

namespace farside::range {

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
    if (tally_.bytes == 0 || tally_.bytes - block_start_ >= worth || entry.size() >= worth) {
      start_block(entry.key());
    }
    entries_.write(entry.bytes());
    tally_.bytes += entry.size();
    ++(entry.is_tombstone() ? tally_.tombstones : tally_.values);
  }

  /// Returns the size of the index in bytes: 0 if the run is empty.
  std::size_t finish();

 private:
  /// Gathers bytes, and stores them a chunk at a time.
  class Spool {
   public:
    explicit Spool(LocalSpan<Word> to);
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

  Spool index_;
  Spool entries_;
  std::size_t spacing_;
  Tally tally_;
  std::size_t block_start_ = 0;
  std::string encoded_;
};

}  // namespace farside::range
