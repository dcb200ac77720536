// Each bucket is a linked list of entries in a log. A set appends an entry and links it in place of
// the old one. The old one keeps its own link, so a chain that has reached it walks on. Space comes
// back as in a log-structured file system: the tail passes over dead entries, and copies live ones
// to the head.

#include "farside/chain/hash_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "chain/offload/layout.hpp"
#include "chain/offload/log.hpp"

namespace farside::chain {

using offload::EntryRef;

class HashTable::Writer {
 public:
  Writer(std::span<std::byte> memory, const TableOptions& options)
      : layout_(options), log_(memory, layout_) {
    layout_.mark(memory);
    recover();
    number_ = log_.load(offload::kWritersAt) + 1;
    log_.store(offload::kWritersAt, number_);
  }

  Writer(const SharedMemory& memory, SharedMemory::Claim claim, const TableOptions& options)
      : Writer(memory.bytes(), options) {
    shared_.emplace(memory, std::move(claim));
  }

  /// Every other method needs this lock. Throws if a later writer has taken over.
  [[nodiscard]] std::unique_lock<std::mutex> lock() {
    std::unique_lock guard(mutex_);
    if (log_.load(offload::kWritersAt) != number_) {
      throw UsageError("a later writer has attached to this table");
    }
    return guard;
  }

  void set(std::string_view key, std::string_view value) {
    Search found = search(key);
    encode(key, value);
    check_room(found, entry_.size());
    if (make_room(entry_.size())) found = search(key);
    if (found.link) {
      log_.append(entry_, next(found.link), found.place);
    } else {
      // At the front, so that no stream of sets can keep a chain walking.
      log_.append(entry_, log_.link_at(found.bucket), found.bucket);
      ++size_;
    }
    live_bytes_ += entry_.size() - found.link.size;
  }

  bool erase(std::string_view key) {
    const Search found = search(key);
    if (!found.link) return false;
    log_.store(found.place, log_.load(found.link.offset));
    live_bytes_ -= found.link.size;
    --size_;
    return true;
  }

  [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
    const EntryRef link = search(key).link;
    if (!link) return std::nullopt;
    return std::string(offload::value_of(log_.entry(link)));
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t free_bytes() const { return layout_.options().capacity - live_bytes_; }

 private:
  /// How many bytes the tail advances for each byte that is set. At this pace it crosses a full
  /// table while the log grows by a quarter of the capacity, so no one set has to copy it all.
  static constexpr Word kPace = 4;

  struct Search {
    Word bucket;
    Word place;     ///< The offset at which `link` is stored.
    EntryRef link;  ///< To the key's entry, if it has one.
    std::size_t passed;
  };

  [[nodiscard]] EntryRef next(EntryRef link) const { return log_.link_at(link.offset); }

  [[nodiscard]] Search search(std::string_view key) const {
    const Word bucket = layout_.bucket_of(key);
    Search at{bucket, bucket, log_.link_at(bucket), 0};
    while (at.link && offload::key_of(log_.entry(at.link)) != key) {
      at = {bucket, at.link.offset, next(at.link), at.passed + 1};
    }
    return at;
  }

  void encode(std::string_view key, std::string_view value) {
    const std::size_t value_size = value.size();
    if (value_size > layout_.options().max_value) {
      throw UsageError(fmt::format("a value has {} bytes, and max_value is {}", value_size,
                                   layout_.options().max_value));
    }
    entry_.assign(offload::entry_size(key.size(), value_size), std::byte{0});
    std::memcpy(&entry_[offload::kValueSizeAt], &value_size, offload::kSizeWidth);
    entry_[offload::kNameAt] = static_cast<std::byte>(key.size() + 1);
    char* const text = reinterpret_cast<char*>(&entry_[offload::kKeyAt]);
    std::ranges::copy(value, std::ranges::copy(key, text).out);
  }

  void check_room(const Search& found, Word size) const {
    if (size > free_bytes() + found.link.size) {
      throw TableFullError(fmt::format("no room for an entry of {} bytes: {} of {} are free", size,
                                       free_bytes(), layout_.options().capacity));
    }
    if (!found.link && found.passed == kMaxInBucket) {
      throw TableFullError(
          fmt::format("no room for a key: its bucket or list has {} already", kMaxInBucket));
    }
  }

  /// Keeps the log within twice the capacity. True if it may have moved an entry.
  bool make_room(Word size) {
    const Word capacity = layout_.options().capacity;
    const auto exceeds = [&](Word limit) { return log_.used() + size > limit; };
    Word passed = 0;
    while (exceeds(passed < kPace * size ? capacity + capacity / 2 : 2 * capacity)) {
      const EntryRef oldest = log_.oldest();
      const Search found = search(offload::key_of(log_.entry(oldest)));
      if (found.link.offset == oldest.offset) {
        log_.append(log_.entry(oldest), next(oldest), found.place);
      }
      log_.reclaim(oldest.size);
      passed += oldest.size;
    }
    return passed != 0;
  }

  /// Counts the entries. The last writer may have died before it moved the head or the epoch.
  void recover() {
    for (Word bucket = offload::kBucketsAt; bucket < layout_.log_at(); bucket += sizeof(EntryRef)) {
      std::size_t length = 0;
      for (EntryRef link = log_.link_at(bucket); link; link = next(link)) {
        live_bytes_ += link.size;
        if (!is_in_log(link) || ++length > kMaxInBucket) {
          throw UsageError("the memory is not a table, or something else has written to it");
        }
        log_.advance_head_past(link);
      }
      size_ += length;
    }
    log_.reclaim(0);
  }

  [[nodiscard]] bool is_in_log(EntryRef link) const {
    return link.offset % sizeof(Word) == 0 && link.offset - layout_.log_at() < layout_.log_size() &&
           link.size > offload::kKeyAt && link.size <= layout_.largest_entry() &&
           live_bytes_ <= layout_.options().capacity;
  }

  std::optional<std::pair<SharedMemory, SharedMemory::Claim>> shared_;
  offload::Layout layout_;
  offload::Log log_;
  std::mutex mutex_;
  Word number_ = 0;  ///< This writer's number: the first to attach is 1.
  std::size_t size_ = 0;
  Word live_bytes_ = 0;
  std::vector<std::byte> entry_;  ///< The one that is being set.
};

std::size_t HashTable::bytes_needed(const TableOptions& options) {
  return offload::Layout(options).bytes();
}

HashTable::HashTable(std::span<std::byte> memory, const TableOptions& options)
    : writer_(std::make_unique<Writer>(memory, options)) {}

HashTable::HashTable(const SharedMemory& memory, const TableOptions& options)
    : writer_(std::make_unique<Writer>(memory, memory.claim(), options)) {}

HashTable::HashTable(HashTable&&) noexcept = default;
HashTable& HashTable::operator=(HashTable&&) noexcept = default;
HashTable::~HashTable() = default;

void HashTable::set(std::string_view key, std::string_view value) {
  const auto lock = writer_->lock();
  writer_->set(key, value);
}

bool HashTable::erase(std::string_view key) {
  const auto lock = writer_->lock();
  return writer_->erase(key);
}

std::optional<std::string> HashTable::get(std::string_view key) const {
  const auto lock = writer_->lock();
  return writer_->get(key);
}

std::size_t HashTable::size() const {
  const auto lock = writer_->lock();
  return writer_->size();
}

std::size_t HashTable::free_bytes() const {
  const auto lock = writer_->lock();
  return writer_->free_bytes();
}

}  // namespace farside::chain
