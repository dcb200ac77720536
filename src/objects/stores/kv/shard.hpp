#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "objects/stores/kv/records.hpp"
#include "objects/stores/kv/room.hpp"

namespace farside::kv {

/// A key, and what its hash says.
struct Key {
  std::string_view text;
  Word hash = 0;
  std::size_t shard = 0;
  std::size_t home = 0;  ///< A bucket.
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

enum class Written : std::uint8_t { kYes, kRefused, kHeapFull, kIndexFull };

/// The entries of one host: a hash table of buckets whose slots point to records. A key stays in
/// its slot until it is erased, and each write takes effect in one compare-swap of that slot.
class Shard {
 public:
  Shard(const allocator::Pool& pool, RemoteSpan<Bucket> index, RemoteSpan<Word> memory);

  /// The value lies in `scratch`.
  std::optional<std::string_view> get(Scratch& scratch, const Key& key);
  Written write(Scratch& scratch, const Key& key, std::string_view value, const Condition& when);
  bool erase(Scratch& scratch, const Key& key);
  void for_each(Scratch& scratch, const std::function<void(const Record&)>& visit);

  /// Frees the room that the `dead` held. True if that may have made some.
  bool recover(Scratch& scratch, const Ranks& dead);

  // For a multi-get, which takes the first steps of a get by itself.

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
    Sighting sighting;
    Record record;
  };
  struct Survey;

  enum class Purpose : bool { kRead, kSwap };

  template <class Passed>
  std::optional<Entry> find(Scratch& scratch, const Key& key, Reading reading, Purpose purpose,
                            Passed passed);
  Written attempt_write(Scratch& scratch, Room& room, const Key& key, std::string_view value,
                        const Condition& when);
  bool is_stale(const std::optional<Entry>& entry);
  bool take_out(Room& room, const Entry& entry, Word desired);
  bool overwrite(Room& room, const Entry& entry, Extent record);
  void for_each_slot(const std::function<void(Sighting)>& visit);
  Room& my_room();
  bool replace(Sighting sighting, Word desired);
  bool find_vacancy(const Key& key, Survey& survey);
  bool insert(const Key& key, const Survey& survey, Extent record);

  const allocator::Pool& pool_;
  Node& node_;
  RemoteSpan<Bucket> index_;
  Records records_;
  PerThread<std::unique_ptr<Room>> rooms_;
};

}  // namespace farside::kv
