#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/kv_store.hpp"  // StoreFullError
#include "farside/objects/rome.hpp"      // RomeFullError
#include "farside/objects/topology.hpp"

namespace farside {

namespace range {
class Partitions;
}

/// How a RangeStore is partitioned, and how large each partition may grow.
struct RangeOptions {
  /// The first key of each partition but the first, in ascending order. None means one partition.
  std::vector<std::string> splits = {};
  /// The hosts, which get the partitions in turn. None means the participants.
  Ranks hosts = {};
  /// In place of `hosts`: the participants get the partitions in turn, and each partition lies on a
  /// peer that its participant prefers.
  std::optional<Topology> topology = {};
  /// The nodes that build the store. None means every node.
  Ranks participants = {};

  /// Room for keys and values. An entry takes `RangeStore::kEntryOverhead` bytes more than they do.
  /// This is a limit: memory is taken as the entries need it.
  std::size_t bytes_per_partition = std::size_t{192} << 20;
  /// The recent writes that a partition holds before it compacts, up to 8 MiB. An entry that is
  /// longer than this causes a compaction at once. A thread's first read fetches them all.
  std::size_t log_bytes = std::size_t{32} << 10;
  /// The versions of a partition that may be in use at once, the current and the next included:
  /// from 2 to 255.
  std::size_t versions = 32;
  /// How many readers may stall for good, each in a different version, without holding up a write:
  /// at most `versions - 2`. Each may keep a copy of the entries in the host's memory.
  std::size_t stalled_readers = 1;
  /// Roughly the bytes of entries for each byte of the index that readers cache, from 1 to 65,536.
  /// A page has 32 times this many bytes, and at least 96. With less, a read fetches fewer entries
  /// that it does not need and a write copies fewer, but the index is larger and has more levels.
  std::size_t index_spacing = 128;
  /// How long a write tries again while more than `stalled_readers` readers pin all the spare room,
  /// from 0 to 24 hours. Nodes may differ in this.
  std::chrono::milliseconds patience = std::chrono::seconds(5);
};

/// The keys from `from` up to but not including `before`, and of those only the first `limit`.
struct KeyRange {
  std::string_view from = {};
  std::optional<std::string_view> before = {};
  std::size_t limit = std::numeric_limits<std::size_t>::max();
};

/// An ordered map of byte strings, compared as unsigned bytes and partitioned by key range. Any
/// thread of any participant may call it. Each partition is linearizable, scans included. Readers
/// need no host's CPU, and hold up no writer while it has spare room. A call throws PeerError only
/// if the host of a partition that it needs has failed. See docs/stores.md.
class RangeStore {
 public:
  static constexpr std::size_t kMaxKeyBytes = 65'535;
  static constexpr std::size_t kMaxValueBytes = std::size_t{16} << 20;
  static constexpr std::size_t kMaxBytesPerPartition = std::size_t{16} << 30;
  static constexpr std::size_t kMaxPartitions = 4096;
  static constexpr std::size_t kEntryOverhead = 6;

  using Entries = std::vector<std::pair<std::string, std::string>>;

  /// A visitor may call the store, and pins no version. Its arguments are valid until it returns.
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;

  /// By default there is one partition, on the first participant.
  RangeStore(Node& node, std::string_view name, const RangeOptions& options = {},
             Where where = Where::current());
  RangeStore(const RangeStore&) = delete;
  RangeStore& operator=(const RangeStore&) = delete;
  ~RangeStore();

  // A write has taken effect everywhere when it returns. If readers pin all the spare room for
  // longer than `patience`, it throws RomeFullError and changes nothing.

  /// Throws StoreFullError if the partition's entries would then exceed `bytes_per_partition`.
  void put(std::string_view key, std::string_view value, Where where = Where::current());

  /// True if `key` was present. Works in a full store.
  bool erase(std::string_view key, Where where = Where::current());

  std::optional<std::string> get(std::string_view key, Where where = Where::current());

  /// Gets into `value`, reusing its capacity. False, with `value` unchanged, if `key` is absent.
  bool get(std::string_view key, std::string& value, Where where = Where::current());

  // A scan gives entries in ascending order, and none for a reversed range. It takes a snapshot of
  // each partition in turn, so one that spans partitions is no snapshot of the whole.

  Entries scan(std::string_view from, std::string_view before, Where where = Where::current());
  Entries scan(std::string_view from, std::string_view before, std::size_t limit,
               Where where = Where::current());

  /// The same with no upper bound.
  Entries scan_from(std::string_view from,
                    std::size_t limit = std::numeric_limits<std::size_t>::max(),
                    Where where = Where::current());

  /// A scan that reuses this thread's buffers and copies no entry out. Returns how many it visited.
  std::size_t for_each(const KeyRange& keys, const Visitor& visit, Where where = Where::current());

  [[nodiscard]] std::size_t partitions() const;
  [[nodiscard]] std::size_t partition_of(std::string_view key) const;
  [[nodiscard]] Rank host_of(std::string_view key) const;

 private:
  Object object_;
  std::unique_ptr<range::Partitions> partitions_;
};

}  // namespace farside
