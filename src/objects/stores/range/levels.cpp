#include "objects/stores/range/levels.hpp"

#include <algorithm>

#include "objects/stores/range/run_builder.hpp"

namespace farside::range {

/// Small levels change often, so even a reader that is only slow holds on to their slots. They get
/// as many more as is cheap.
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

}  // namespace farside::range
