// A search gets the key's home, and tries each slot that has the key's tag. What it reads of a
// record counts if the slot's checksum fits, or else if the slot is unchanged afterwards. So it
// tries the bucket's own copy first, then gets the record, and last gets the slot again.
//
// The words of a bucket may be read in any order. A key that is present throughout stays in one
// slot, within every `reach` that the header has. So if the search misses a key, the key was absent
// at some moment of it.

#include "objects/stores/kv/search.hpp"

#include <algorithm>
#include <bit>

namespace farside::kv {
namespace {

constexpr std::size_t kMaxProbes = 64;  // buckets in which a key may lie

}  // namespace

void Search::start(const Index& index, Records& records, const Key& key, Goal goal) {
  index_ = &index;
  records_ = &records;
  key_ = key;
  goal_ = goal;
  distance_ = 0;
  entry_.reset();
  get_bucket();
}

bool Search::advance(RecordScratch& scratch) {
  if (step_ == Step::kBucket) return examine_slots();
  return step_ == Step::kRecord ? examine_record() : examine_slot_again(scratch);
}

void Search::get_bucket() {
  const RemoteSpan<Word> from = index_->buckets(index_->after(key_.home, distance_));
  next_ = {{bucket_.data(), from.size()}, from};
  step_ = Step::kBucket;
  slot_ = 0;
}

bool Search::get_slot_again() {
  next_ = {{&slot_again_, 1}, RemoteSpan(index_->slot(view_of(slot_)).slot)};
  step_ = Step::kSlotAgain;
  return false;
}

bool Search::examine_slots() {
  const Word tag = key_.tag(distance_);
  for (; slot_ < kBucketSlots; ++slot_) {
    const Word seen = bucket_[BucketFormat::slot(slot_)];
    if (SlotFormat::tag(seen) != tag || SlotFormat::is_empty(seen)) continue;
    Word* cell = &bucket_[index_->format().cell(slot_)];
    if (const auto record = slot_ < BucketFormat::kCopies ? validated(cell) : std::nullopt) {
      if (accept(*record)) return true;
      continue;
    }
    const RemoteSpan<Word> from = records_->prefix(seen);
    record_.resize(1 + from.size());
    record_.front() = *cell;
    next_ = {std::span(record_).subspan(1), from};
    step_ = Step::kRecord;
    return false;
  }
  return leave_bucket();
}

bool Search::examine_record() {
  // A checksum that does not fit its own copy is most likely out of date.
  const auto record = slot_ < BucketFormat::kCopies ? std::nullopt : validated(record_.data());
  if (!record) return get_slot_again();
  if (accept(*record)) return true;
  ++slot_;
  return examine_slots();
}

bool Search::examine_slot_again(RecordScratch& scratch) {
  if (std::exchange(bucket_[BucketFormat::slot(slot_)], slot_again_) == slot_again_) {
    const std::span<const Word> prefix = std::span(record_).subspan(1);
    std::ranges::copy(prefix, scratch.record(prefix.size()).begin());
    const std::optional<Record> record =
        records_->read_rest(scratch, index_->slot(view_of(slot_)), goal_.fields, prefix.size());
    if (!record) return get_slot_again();
    if (accept(*record)) return true;
    ++slot_;
  }
  return examine_slots();
}

bool Search::leave_bucket() {
  if (distance_ == 0) probe_ = {.header = bucket_[BucketFormat::kHeader]};
  const auto header = std::bit_cast<BucketHeader>(probe_.header);
  for (std::size_t i = 0; goal_.wants_empty_slot && i < kBucketSlots; ++i) {
    const Word slot = bucket_[BucketFormat::slot(i)];
    if ((SlotFormat::tag(slot) & SlotFormat::kDisplaced) != 0) probe_.reach = distance_;
    if (SlotFormat::is_empty(slot) &&
        (!probe_.empty_slot || distance_ * kBucketSlots + i == header.insert_slot)) {
      probe_.empty_slot = view_of(i);
      probe_.empty_distance = distance_;
    }
  }
  ++distance_;
  const bool lacks_slot = goal_.wants_empty_slot && !probe_.empty_slot &&
                          distance_ < std::min(kMaxProbes, index_->size());
  if (distance_ > header.reach && !lacks_slot) return true;
  get_bucket();
  return false;
}

/// The record in `cell`, if it is that of the current slot.
std::optional<Record> Search::validated(Word* cell) const {
  const Word seen = bucket_[BucketFormat::slot(slot_)];
  const std::size_t words = index_->format().checked_words(seen);
  if (words == 0 || !Index::validate({cell, 1 + words}, seen, bucket_[BucketFormat::kSalt])) {
    return std::nullopt;
  }
  return records_->decode(cell + 1, seen, {}, goal_.fields);
}

bool Search::accept(const Record& record) {
  if (record.key == key_.text) entry_ = {view_of(slot_), record};
  return entry_.has_value();
}

SlotView Search::view_of(std::size_t slot) const {
  return {.bucket = index_->after(key_.home, distance_),
          .index = slot,
          .seen = bucket_[BucketFormat::slot(slot)],
          .salt = bucket_[BucketFormat::kSalt]};
}

}  // namespace farside::kv
