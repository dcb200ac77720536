#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "objects/stores/kv/record_allocator.hpp"
#include "objects/stores/kv/records.hpp"

namespace farside::kv {

/// A key, and the place that its hash gives it.
struct Key {
  std::string_view text;
  Word hash = 0;
  std::size_t shard = 0;
  std::size_t home = 0;  ///< The first bucket in which it may lie.
  Word fingerprint = 0;
};

/// When a write goes ahead.
struct Condition {
  [[nodiscard]] bool allows(std::optional<std::string_view> present) const {
    return present ? if_present && (!with_value || with_value == present) : if_absent;
  }

  bool if_absent = true;
  bool if_present = true;
  std::optional<std::string_view> with_value = {};
};

/// How a write ended.
enum class WriteStatus : std::uint8_t { kDone, kRefused, kNoRoom, kIndexFull };

/// The entries of one host: a hash table of buckets whose slots point to records. A key stays in
/// its slot until it is erased, and each write takes effect in one compare-swap of that slot.
class Shard {
 public:
  Shard(const allocator::Pool& pool, RemoteSpan<Bucket> index, RemoteSpan<Word> memory);

  /// The value that it returns lies in `scratch`.
  std::optional<std::string_view> get(Scratch& scratch, const Key& key);
  WriteStatus write(Scratch& scratch, const Key& key, std::string_view value,
                    const Condition& when);
  bool erase(Scratch& scratch, const Key& key);
  void for_each(Scratch& scratch, const std::function<void(const Record&)>& visit);

  /// Frees the granules that the `dead` had reserved. True if that may have made room.
  bool recover(Scratch& scratch, const Ranks& dead);

  // For `Shards::get_many`, which takes the first steps of a get by itself.

  [[nodiscard]] Rank host() const { return index_.rank(); }
  [[nodiscard]] Records& records() { return records_; }
  [[nodiscard]] Remote<Bucket> bucket(std::size_t home, std::size_t distance = 0) const {
    const std::size_t index = home + distance;
    return index_[index < index_.size() ? index : index - index_.size()];
  }
  [[nodiscard]] static Remote<Word> slot(Remote<Bucket> bucket, std::size_t index) {
    return RemoteSpan(bucket).as<Word>()[1 + index];
  }
  [[nodiscard]] static bool may_hold(Word slot, Word tag) {
    return SlotFormat::tag(slot) == tag && !SlotFormat::is_empty(slot);
  }

 private:
  struct Entry {
    SlotRead slot_read;
    Record record;
  };
  struct Probe;

  enum class Purpose : bool { kRead, kSwap };

  template <class Passed>
  std::optional<Entry> find(Scratch& scratch, const Key& key, Fields fields, Purpose purpose,
                            Passed passed);
  WriteStatus attempt_write(Scratch& scratch, RecordAllocator& space, const Key& key,
                            std::string_view value, const Condition& when);
  bool is_stale(const std::optional<Entry>& entry);
  bool unlink(RecordAllocator& space, const Entry& entry, Word desired);
  bool overwrite(RecordAllocator& space, const Entry& entry, Extent record);
  void for_each_slot(const std::function<void(SlotRead)>& visit);
  RecordAllocator& my_allocator();
  bool replace(SlotRead slot_read, Word desired);
  bool find_empty_slot(const Key& key, Probe& probe);
  bool insert(const Key& key, const Probe& probe, Extent record);

  const allocator::Pool& pool_;
  Node& node_;
  RemoteSpan<Bucket> index_;
  Records records_;
  PerThread<std::unique_ptr<RecordAllocator>> allocators_;
};

}  // namespace farside::kv
