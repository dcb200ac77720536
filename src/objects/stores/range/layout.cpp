#include "objects/stores/range/layout.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "farside/limits.hpp"

namespace farside::range {

/// These are addresses, which cost no memory until they are used, so they allow for the worst.
PageBudget::PageBudget(const Node& node, const RangeOptions& options, const PageFormat& format) {
  const std::size_t capacity = options.bytes_per_partition;
  const std::size_t full_pages = capacity / format.room() + 1;

  // Sparse leaves are a third full. Inner nodes may take as much again if keys are long, and more
  // if pages are small. The trees are the next, the current, and one for each stalled reader.
  const std::size_t tree = 6 * full_pages + 1024 * full_pages / format.room();
  const std::size_t trees = (std::max<std::size_t>(options.stalled_readers, 1) + 2) * tree;

  // One write may save two of the longest entries, and a few nodes of each level.
  const std::size_t height = std::bit_width(full_pages) + 2;
  const std::size_t key = std::min(capacity, RangeStore::kMaxKeyBytes);
  const std::size_t entry = std::min(capacity, key + RangeStore::kMaxValueBytes);
  const std::size_t write = (3 * entry + 8 * height * key) / format.room() + 4 * height * height;

  constexpr std::size_t kMaxCheckedBytes = std::size_t{1} << 30;
  const std::size_t most = node.fabric() == "check" ? kMaxCheckedBytes : limits::kMaxRegionBytes;
  total = std::min({trees + write, most / format.page_bytes(),
                    std::size_t{std::numeric_limits<PageNumber>::max()}});
  before_write = total - std::min(write, total * 9 / 10);
}

PartitionMemory::PartitionMemory(const Object& store, const std::string& part, Rank home,
                                 const RangeOptions& options, Where where)
    : node(store.node()),
      host(home),
      log_bytes(options.log_bytes),
      format(options.index_spacing),
      budget(node, options, format),
      rome(node, store.part(part),
           {.host = host,
            .base_capacity = format.base_bytes(),
            .log_capacity = log_bytes,
            .versions = options.versions,
            .participants = store.participants(),
            .on_demand = true},
           where),
      pages(store, part + "-pages", budget.total * format.page_bytes(),
            {.hosts = {host}, .on_demand = true}, where) {}

}  // namespace farside::range
