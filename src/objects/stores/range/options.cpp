#include "objects/stores/range/options.hpp"

#include <fmt/format.h>

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "objects/size_checks.hpp"

namespace farside::range {
namespace {

constexpr std::size_t kMaxLogBytes = std::size_t{8} << 20;
constexpr std::size_t kMaxVersions = 255;  // for Slots::Tenant
constexpr std::size_t kMaxIndexSpacing = std::size_t{1} << 16;
constexpr std::chrono::milliseconds kMaxPatience = std::chrono::hours(24);

void check_sizes(std::string_view name, const RangeOptions& options) {
  detail::check_option(name, "number of splits", options.splits.size(), 0,
                       RangeStore::kMaxPartitions - 1);
  detail::check_option(name, "bytes_per_partition", options.bytes_per_partition,
                       RangeStore::kEntryOverhead, RangeStore::kMaxBytesPerPartition);
  detail::check_option(name, "log_bytes", options.log_bytes, 1, kMaxLogBytes);
  detail::check_option(name, "versions", options.versions, 2, kMaxVersions);
  detail::check_option(name, "stalled_readers", options.stalled_readers, 0, options.versions - 2);
  detail::check_option(name, "index_spacing", options.index_spacing, 1, kMaxIndexSpacing);
  if (options.patience.count() < 0 || options.patience > kMaxPatience) {
    throw UsageError(fmt::format("the patience of \"{}\" is {} ms; choose from 0 to {}", name,
                                 options.patience.count(), kMaxPatience.count()));
  }
}

void check_placement(const Node& node, std::string_view name, const RangeOptions& options) {
  const auto disorder = std::ranges::adjacent_find(options.splits, std::greater_equal());
  if (disorder != options.splits.end()) {
    throw UsageError(
        fmt::format("split {} of \"{}\" is not above the one before; list them in ascending order",
                    disorder - options.splits.begin() + 1, name));
  }
  if (!options.topology) return;
  if (!options.hosts.empty()) {
    throw UsageError(fmt::format("\"{}\" has both hosts and a topology; give one of them", name));
  }
  if (options.topology->size() != node.size()) {
    throw UsageError(fmt::format("the topology of \"{}\" has {} nodes, but the job has {}", name,
                                 options.topology->size(), node.size()));
  }
}

}  // namespace

/// The partitions' own objects compare the hosts.
std::string checked_kind(const Node& node, std::string_view name, const RangeOptions& options) {
  check_sizes(name, options);
  check_placement(node, name, options);
  Word splits = 0;
  for (const std::string& key : options.splits) splits = XXH64(key.data(), key.size(), splits);
  return fmt::format(
      "RangeStore(partitions={}, splits={:x}, bytes_per_partition={}, log_bytes={}, versions={}, "
      "stalled_readers={}, index_spacing={})",
      options.splits.size() + 1, splits, options.bytes_per_partition, options.log_bytes,
      options.versions, options.stalled_readers, options.index_spacing);
}

}  // namespace farside::range
