#include "objects/stores/range/run.hpp"
#include <algorithm>

#include "farside/objects/range_store.hpp"

namespace farside::range {

void Index::assign(std::string encoded) {
  encoded_ = std::move(encoded);
  blocks_.clear();
  for (std::size_t at = 0; at < encoded_.size(); at += Entry(&encoded_[at]).size()) {
    blocks_.push_back({at, unaligned<RunPosition>(Entry(&encoded_[at]).value().data())});
  }
  if (blocks_.empty()) blocks_.emplace_back();
  heads_.resize(blocks_.size() - 1);
  if (heads_.empty()) return;

  const std::string_view first = first_key(0);
  const std::string_view last = first_key(blocks() - 1);
  shared_ = static_cast<std::size_t>(std::ranges::mismatch(first, last).in1 - first.begin());
  for (std::size_t block = 0; block < blocks(); ++block) heads_[block] = head_of(first_key(block));
}

std::size_t Index::lower_bound(std::string_view key) const {
  if (heads_.empty()) return 0;
  const int order = compare(key.substr(0, shared_), first_key(0).substr(0, shared_));
  if (order != 0) return order < 0 ? 0 : blocks();

  const Word head = head_of(key);
  const auto block_of = [&](const Word& each) {
    return static_cast<std::size_t>(&each - heads_.data());
  };
  const auto found = std::ranges::partition_point(heads_, [&](const Word& each) {
    return each == head ? precedes(first_key(block_of(each)), key) : each < head;
  });
  return static_cast<std::size_t>(found - heads_.begin());
}

Word Index::head_of(std::string_view key) const {
  Word head = 0;
  key.copy(reinterpret_cast<char*>(&head), sizeof(head), shared_);
  return __builtin_bswap64(head);
}

/// Each later block, or the one before it, is at least `spacing` times its index entry's size.
std::size_t RunBuilder::index_room(std::size_t bytes, std::size_t spacing) {
  return 2 * bytes / spacing + std::min(bytes, RangeStore::kMaxKeyBytes) +
         2 * Index::kEntryOverhead;
}

RunBuilder::RunBuilder(LocalSpan<Word> index, LocalSpan<Word> entries, std::size_t spacing)
    : index_(index), entries_(entries), spacing_(spacing) {}

std::size_t RunBuilder::finish() {
  if (position_.bytes == 0) return 0;
  start_block({});
  entries_.finish();
  return index_.finish();
}

void RunBuilder::start_block(std::string_view key) {
  encoded_.clear();
  Entry::encode(encoded_, key,
                std::string_view(reinterpret_cast<const char*>(&position_), sizeof(position_)));
  index_.write(encoded_);
  block_start_ = position_.bytes;
}

RunBuilder::ChunkWriter::ChunkWriter(LocalSpan<Word> to)
    : to_(to.bytes()), chunk_(kChunkBytes, '\0') {}

void RunBuilder::ChunkWriter::write_in_parts(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), kChunkBytes - gathered_);
    std::memcpy(&chunk_[gathered_], bytes.data(), count);
    gathered_ += count;
    bytes.remove_prefix(count);
    if (gathered_ == kChunkBytes) store();
  }
}

std::size_t RunBuilder::ChunkWriter::finish() {
  const std::size_t written = stored_ + gathered_;
  while (gathered_ % sizeof(Word) != 0) chunk_[gathered_++] = 0;
  store();
  return written;
}

void RunBuilder::ChunkWriter::store() {
  to_.subspan(stored_, gathered_).store(writable(chunk_.data(), gathered_));
  stored_ += std::exchange(gathered_, 0);
}

}  // namespace farside::range
