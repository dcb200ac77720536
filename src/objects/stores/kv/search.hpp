#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "objects/stores/kv/index.hpp"

namespace farside::kv {

/// A key, and the place that its hash gives it.
struct Key {
  std::string_view text;
  Word hash = 0;
  std::size_t shard = 0;
  std::size_t home = 0;  ///< The first bucket in which it may lie.
  Word fingerprint = 0;

  /// The tag of its slot, if that is `distance` buckets from its home.
  [[nodiscard]] Word tag(std::size_t distance) const {
    return distance == 0 ? fingerprint : fingerprint | SlotFormat::kDisplaced;
  }
};

/// What a search is for.
struct Goal {
  Fields fields = Fields::kKeyAndValue;
  bool wants_empty_slot = false;  ///< If the key is absent.
};

/// What an insert learns from the buckets that a search passes, from the home on.
struct Probe {
  Word header = 0;        ///< The home's.
  std::size_t reach = 0;  ///< No key of this home lies further.
  /// The header's slot if that is empty, or else the first that is.
  std::optional<SlotView> empty_slot = {};
  std::size_t empty_distance = 0;
};

/// The search for one key, as a series of gets that its caller makes. So one thread can have many
/// searches under way.
class Search {
 public:
  struct Get {
    std::span<Word> to;
    RemoteSpan<Word> from;
  };
  struct Entry {
    SlotView slot;
    Record record;  ///< Valid until this search, or the RecordScratch, is used again.
  };

  void start(const Index& index, Records& records, const Key& key, Goal goal);

  /// The get that must be done before `advance` is called.
  [[nodiscard]] const Get& next() const { return next_; }

  /// True if the search has ended. It reads the rest of a long record by itself.
  [[nodiscard]] bool advance(RecordScratch& scratch);

  /// Empty if the key is absent.
  [[nodiscard]] const std::optional<Entry>& entry() const { return entry_; }
  [[nodiscard]] const Probe& probe() const { return probe_; }

 private:
  enum class Step : std::uint8_t { kBucket, kRecord, kSlotAgain };

  void get_bucket();
  bool get_slot_again();
  bool examine_slots();
  bool examine_record();
  bool examine_slot_again(RecordScratch& scratch);
  bool leave_bucket();
  std::optional<Record> validated(Word* cell) const;
  bool accept(const Record& record);
  [[nodiscard]] SlotView view_of(std::size_t slot) const;

  const Index* index_ = nullptr;
  Records* records_ = nullptr;
  Key key_;
  Goal goal_;
  Step step_ = Step::kBucket;
  Get next_;
  std::size_t distance_ = 0;  ///< Of the bucket that is being examined.
  std::size_t slot_ = 0;      ///< In that bucket.
  Word slot_again_ = 0;
  Probe probe_;
  std::optional<Entry> entry_;
  std::vector<Word> record_;  ///< A word for the checksum, and then the start of the slot's record.
  std::array<Word, BucketFormat::kMaxWords> bucket_ = {};
};

}  // namespace farside::kv
