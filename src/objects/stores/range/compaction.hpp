#pragma once

#include <string>
#include <string_view>

#include "objects/stores/range/replica.hpp"
#include "objects/stores/range/slots.hpp"

namespace farside::range {

/// The merges that the writer makes of the current version.
class Compaction {
 public:
  Compaction(Memory& memory, const Replica& current);

  /// The size of the entries that a scan of everything would give.
  [[nodiscard]] std::size_t count_live_bytes() const;

  /// Merges `write`, the log and the newest runs into one run, and publishes the next version.
  /// False, with nothing changed, if readers pin every slot that would do.
  [[nodiscard]] bool run(Entry write, Slots& slots, std::size_t index_spacing) const;

 private:
  [[nodiscard]] std::size_t least_level(Entry write) const;
  [[nodiscard]] RunPlace build(Entry write, std::size_t level, std::size_t slot,
                               std::size_t index_spacing) const;
  void publish(const Manifest& manifest) const;

  /// Merges `newest`, the log and the runs up to `last`.
  template <class Take>
  void merge_through(std::size_t last, std::string_view newest, Take take) const;

  Memory& memory_;
  const Replica& current_;
  std::string log_;         ///< Sorted.
  std::size_t oldest_ = 0;  ///< The last level with a run, if any.
};

}  // namespace farside::range
