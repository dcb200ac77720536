#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "objects/stores/range/layout.hpp"
#include "objects/stores/range/partition_cache.hpp"

namespace farside::range {

/// Tells one compaction which slots readers may still be in: those of the versions in use.
class RunSlots {
 public:
  /// A version, and for each level the number of its run's slot plus one, or 0 if it has no run.
  struct VersionSlots {
    Word version;
    std::array<std::uint8_t, kMaxLevels> slots;
  };

  /// `versions` lists the versions that were in use at the last compaction. A 0 ends the list.
  RunSlots(PartitionMemory& memory, LocalSpan<VersionSlots> versions);

  /// Returns the lowest free slot, so that the others' pages are touched only if readers stall.
  [[nodiscard]] std::optional<std::size_t> find_free(std::size_t level) const;

  /// Records the runs of the version that is about to be published.
  void record(Word version, const Manifest& manifest);

 private:
  const Levels& levels_;
  LocalSpan<VersionSlots> versions_;
  std::vector<VersionSlots> in_use_;
};

/// The writer's merge of the current version's log and runs.
class Compaction {
 public:
  Compaction(PartitionMemory& memory, const PartitionCache& current);

  /// The size of the entries that a scan of everything would give.
  [[nodiscard]] std::size_t count_live_bytes() const;

  /// Merges `write`, the log and the newest runs into one run, and publishes the next version.
  /// False, with nothing changed, if readers pin every slot that would do.
  [[nodiscard]] bool run(Entry write, RunSlots& slots, std::size_t index_spacing) const;

 private:
  [[nodiscard]] std::size_t least_level(Entry write) const;
  [[nodiscard]] RunLocation build(Entry write, std::size_t level, std::size_t slot,
                                  std::size_t index_spacing) const;
  void publish(const Manifest& manifest) const;

  /// Merges `newest`, the log and the runs up to `last`.
  template <class Take>
  void merge_through(std::size_t last, std::string_view newest, Take take) const;

  PartitionMemory& memory_;
  const PartitionCache& current_;
  std::string log_;         ///< Sorted.
  std::size_t oldest_ = 0;  ///< The last level with a run, if any.
};

}  // namespace farside::range
