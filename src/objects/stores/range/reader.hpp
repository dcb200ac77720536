#pragma once

#include <memory>
#include <string>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/index.hpp"
#include "objects/stores/range/sorted_log.hpp"

namespace farside::range {

/// A private copy of those parts of one state of a partition that answer a scan. Its buffers only
/// grow, so that a thread can reuse it without allocating.
struct ScanCopy {
  std::vector<char> room;
  std::string_view leaves;  ///< Back to back, in `room`.
  std::string log;          ///< Sorted, and only of the scan's keys.

  /// Calls `take` with each entry of the answer, and returns how many there were.
  template <class Take>
  std::size_t for_each(const KeyRange& keys, Take take) const {
    Cursor old(leaves);
    Cursor recent(log);
    old.skip_to(keys.from);
    std::size_t count = 0;
    while (count < keys.limit && !(old.is_done() && recent.is_done())) {
      const int order = recent.is_done() ? -1
                        : old.is_done()  ? 1
                                         : compare(old.entry().key(), recent.entry().key());
      const Entry entry = order < 0 ? old.entry() : recent.entry();
      if (!is_within(entry.key(), keys.before)) break;
      if (order <= 0) old.next();
      if (order >= 0) recent.next();
      if (entry.is_tombstone()) continue;
      take(entry);
      ++count;
    }
    return count;
  }
};

/// One thread's reads of one partition.
class Reader {
 public:
  explicit Reader(PartitionMemory& memory)
      : room_(memory.format.room()),
        fetcher_(memory),
        index_(memory.format, fetcher_),
        log_(memory.log_bytes) {}

  /// Calls `take` with each entry in `keys`, whose limit is not 0, and returns how many there were.
  /// Nothing is pinned by then, and `take` may use this reader.
  template <class Take>
  std::size_t scan(const KeyRange& keys, Take take) {
    std::unique_ptr<ScanCopy> copied = spare_ ? std::move(spare_) : std::make_unique<ScanCopy>();
    copy(keys, *copied);
    const std::size_t count = copied->for_each(keys, take);
    if (copied->room.size() <= kMaxBytesKept) spare_ = std::move(copied);
    return count;
  }

  /// Calls `take` with the entry of `key`. False if there is none.
  template <class Take>
  bool find(std::string_view key, Take take) {
    successor_.assign(key).push_back('\0');
    return scan({.from = key, .before = successor_}, take) != 0;
  }

 private:
  RomePin pin_and_follow();
  void copy(const KeyRange& keys, ScanCopy& into);
  Bound choose_leaves(const KeyRange& keys, std::size_t unseen_tombstones);

  std::size_t room_;  ///< Of a page.
  Fetcher fetcher_;
  Word version_ = 0;  ///< That of the index's root and of the log.
  Index index_;
  SortedLog log_;
  std::vector<Link> leaves_;
  std::unique_ptr<ScanCopy> spare_;
  std::string successor_;
};

}  // namespace farside::range
