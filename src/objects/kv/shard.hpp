#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "objects/kv/records.hpp"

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
  bool if_absent = true;
  bool if_present = true;
  std::optional<std::string_view> with_value = {};
};

enum class Written : std::uint8_t { kYes, kRefused, kHeapFull, kIndexFull };

/// The entries of one host: a hash table of buckets whose slots point to records. A key stays in
/// its slot until it is erased, and each write takes effect in one compare-swap of that slot.
class Shard {
 public:
  Shard(Node& node, RemoteSpan<Bucket> index, RemoteSpan<Word> memory, RemoteSpan<Word> bitmap);

  /// The value lies in `scratch`.
  std::optional<std::string_view> get(Scratch& scratch, const Key& key);
  Written write(Scratch& scratch, const Key& key, std::string_view value, const Condition& when);
  bool erase(Scratch& scratch, const Key& key);
  void for_each(Scratch& scratch, const std::function<void(const Record&)>& visit);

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

  template <class Passed>
  std::optional<Entry> find(Scratch& scratch, const Key& key, Reading reading, Passed passed);
  bool replace(Sighting sighting, Word desired);
  bool find_vacancy(const Key& key, Survey& survey);
  bool insert(const Key& key, const Survey& survey, Extent record);

  Node& node_;
  RemoteSpan<Bucket> index_;
  Records records_;
};

}  // namespace farside::kv
