#include "objects/stores/range/layout.hpp"

#include <algorithm>

#include "objects/stores/range/run.hpp"

namespace farside::range {

/// Small levels change often, so even a reader that is only slow keeps their slots in use. They get
/// as many extra slots as take little memory.
Levels::Levels(const RangeOptions& options) {
  const std::size_t cheap = std::max(options.bytes_per_partition / kFanOut, std::size_t{16} << 20);
  std::size_t capacity = options.bytes_per_partition;
  do {
    const Level level = {
        .capacity = capacity,
        .slots = std::clamp(cheap / capacity, options.stalled_readers + 2, options.versions),
        .first_word = words_,
        .index_words = words_for(RunBuilder::index_room(capacity, options.index_spacing)),
        .entry_words = words_for(capacity)};
    words_ = level.index_at(level.slots);
    levels_.insert(levels_.begin(), level);
    capacity /= kFanOut;
  } while (capacity >= 2 * options.log_bytes && levels_.size() < kMaxLevels);
}

PartitionMemory::PartitionMemory(const Object& store, const std::string& part, Rank home,
                                 const RangeOptions& options, Where where)
    : node(store.node()),
      host(home),
      log_bytes(options.log_bytes),
      levels(options),
      rome(node, store.part(part),
           {.host = host,
            .base_capacity = levels.size() * sizeof(Run),
            .log_capacity = log_bytes,
            .versions = options.versions,
            .participants = store.participants()},
           where),
      runs(store, part + "-runs", levels.words(), {.hosts = {host}}, where),
      hints(store, part + "-hints", levels.size(), {.hosts = {host}}, where) {}

}  // namespace farside::range
