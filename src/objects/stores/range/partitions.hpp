#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "farside/objects/rpc.hpp"
#include "objects/stores/range/reader.hpp"
#include "objects/stores/range/writer.hpp"

namespace farside::range {

/// One range of keys, on one host.
class Partition {
 public:
  Partition(const Object& store, const std::string& part, Rank host, const RangeOptions& options,
            Where where)
      : memory_(store, part, host, options, where),
        writer_(store, part, memory_, options, where),
        readers_(store.node()) {}

  [[nodiscard]] Rank host() const { return memory_.host; }

  /// The calling thread's reader.
  [[nodiscard]] Reader& reader() {
    std::unique_ptr<Reader>& mine = readers_.mine();
    if (!mine) mine = std::make_unique<Reader>(memory_);
    return *mine;
  }

  /// On the host only.
  WriteResult write(Entry entry, Origin origin) { return writer_.write(entry, origin); }

 private:
  PartitionMemory memory_;
  Writer writer_;
  PerThread<std::unique_ptr<Reader>> readers_;
};

/// Takes each key to its partition, and each write to that partition's host.
class Partitions {
 public:
  Partitions(const Object& store, const RangeOptions& options, Where where);

  [[nodiscard]] std::size_t size() const { return table_->partitions.size(); }
  [[nodiscard]] std::size_t index_of(std::string_view key) const { return table_->index_of(key); }
  [[nodiscard]] Partition& of(std::string_view key) const { return table_->of(key); }

  /// Puts or, with no value, erases. It returns `kPinned` only after trying for `patience`.
  WriteStatus write(std::string_view key, std::optional<std::string_view> value);

  /// As `Reader::scan`, on each partition in turn.
  template <class Take>
  std::size_t scan(KeyRange keys, Take take) const {
    const std::size_t limit = keys.limit;
    for (std::size_t index = index_of(keys.from);
         keys.limit != 0 && is_within(keys.from, keys.before); ++index) {
      keys.limit -= table_->partitions[index]->reader().scan(keys, take);
      if (index == table_->splits.size()) break;
      keys.from = table_->splits[index];
    }
    return limit - keys.limit;
  }

 private:
  /// Shared with the daemon, which may outlive the store.
  struct Table {
    std::vector<std::string> splits;
    std::vector<std::unique_ptr<Partition>> partitions;

    [[nodiscard]] std::size_t index_of(std::string_view key) const;
    [[nodiscard]] Partition& of(std::string_view key) const { return *partitions[index_of(key)]; }
  };

  WriteResult write_once(Partition& partition, const std::string& encoded);

  Node& node_;
  std::chrono::milliseconds patience_;
  std::shared_ptr<Table> table_;
  std::optional<Rpc<WriteResult(std::string)>> writes_;  ///< None if there is only one participant.
  PerThread<std::string> encoded_;
};

}  // namespace farside::range
