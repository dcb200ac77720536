#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "objects/stores/kv/record_allocator.hpp"
#include "objects/stores/kv/scratch.hpp"

namespace farside::kv {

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

/// A compare-swap of a header or a slot.
struct Swap {
  SlotRead old;
  Word desired = 0;
};

/// The entries of one host: a hash table of buckets whose slots point to records. A key stays in
/// its slot until it is erased, and each write takes effect in one compare-swap of that slot.
class Shard {
 public:
  Shard(const allocator::Pool& pool, const Index& index, RemoteSpan<Word> memory);

  /// The value that it returns lies in `scratch`.
  std::optional<std::string_view> get(Scratch& scratch, const Key& key);
  WriteStatus write(Scratch& scratch, const Key& key, std::string_view value,
                    const Condition& when);
  bool erase(Scratch& scratch, const Key& key);
  void for_each(Scratch& scratch, const std::function<void(const Record&)>& visit);

  /// Frees the granules that the `dead` had reserved. True if that may have made room.
  bool recover(Scratch& scratch, const Ranks& dead);

  // The parts of those calls, for batches.

  [[nodiscard]] Rank host() const { return index_.host(); }
  [[nodiscard]] Index& index() { return index_; }
  [[nodiscard]] Records& records() { return records_; }
  [[nodiscard]] RecordAllocator& my_allocator();

  /// What lets an insert use the probe's empty slot, which it must have.
  [[nodiscard]] Swap header_swap(const Key& key, const Probe& probe) const;
  [[nodiscard]] Swap insert_swap(const Key& key, const Probe& probe, Extent record) const;
  [[nodiscard]] Swap slot_swap(const SlotView& slot, Word tag, Extent record) const;
  [[nodiscard]] bool is_unchanged(SlotRead slot_read) const {
    return node_.read(slot_read.slot) == slot_read.seen;
  }

 private:
  using Entry = Search::Entry;

  const std::optional<Entry>& find(Scratch& scratch, const Key& key, Goal goal);
  WriteStatus attempt_write(Scratch& scratch, RecordAllocator& space, const Key& key,
                            std::string_view value, const Condition& when);
  bool insert(Scratch& scratch, const Key& key, std::string_view value);
  bool overwrite(Scratch& scratch, RecordAllocator& space, const Key& key, std::string_view value,
                 bool may_put_cell_early);
  bool unlink(RecordAllocator& space, const Record& record, const Swap& swap);
  bool perform(const Swap& swap);
  void for_each_slot(const std::function<void(SlotRead)>& visit);

  const allocator::Pool& pool_;
  Node& node_;
  Index index_;
  Records records_;
  PerThread<std::unique_ptr<RecordAllocator>> allocators_;
};

}  // namespace farside::kv
