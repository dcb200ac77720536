#include "objects/stores/range/run_builder.hpp"

#include "farside/objects/range_store.hpp"

namespace farside::range {

/// Each block but the first is paid for by the block before it or by its own first entry.
std::size_t RunBuilder::index_room(std::size_t bytes, std::size_t spacing) {
  return 2 * bytes / spacing + std::min(bytes, RangeStore::kMaxKeyBytes) +
         2 * Index::kEntryOverhead;
}

RunBuilder::RunBuilder(LocalSpan<Word> index, LocalSpan<Word> entries, std::size_t spacing)
    : index_(index), entries_(entries), spacing_(spacing) {}

std::size_t RunBuilder::finish() {
  if (tally_.bytes == 0) return 0;
  start_block({});
  entries_.finish();
  return index_.finish();
}

void RunBuilder::start_block(std::string_view key) {
  encoded_.clear();
  Entry::encode(encoded_, key,
                std::string_view(reinterpret_cast<const char*>(&tally_), sizeof(tally_)));
  index_.write(encoded_);
  block_start_ = tally_.bytes;
}

RunBuilder::Spool::Spool(LocalSpan<Word> to) : to_(to.bytes()), chunk_(kChunkBytes, '\0') {}

void RunBuilder::Spool::write_in_parts(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), kChunkBytes - gathered_);
    std::memcpy(&chunk_[gathered_], bytes.data(), count);
    gathered_ += count;
    bytes.remove_prefix(count);
    if (gathered_ == kChunkBytes) store();
  }
}

std::size_t RunBuilder::Spool::finish() {
  const std::size_t written = stored_ + gathered_;
  while (gathered_ % sizeof(Word) != 0) chunk_[gathered_++] = 0;
  store();
  return written;
}

void RunBuilder::Spool::store() {
  to_.subspan(stored_, gathered_).store(writable(chunk_.data(), gathered_));
  stored_ += std::exchange(gathered_, 0);
}

}  // namespace farside::range
