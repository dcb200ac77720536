#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "objects/stores/range/memory.hpp"

namespace farside::range {

/// Which slots readers may still be in: those of the versions in use. For one compaction.
class Slots {
 public:
  /// A version, and for each level its run's slot plus one, or 0.
  struct Tenant {
    Word version;
    std::array<std::uint8_t, kMaxLevels> slots;
  };

  /// `tenants` lists the versions that were in use at the last compaction, up to one that is 0.
  Slots(Memory& memory, LocalSpan<Tenant> tenants);

  /// The lowest, so that the pages of the others are touched only if readers stall.
  [[nodiscard]] std::optional<std::size_t> find_free(std::size_t level) const;

  /// Records the runs of the version that is about to be published.
  void let(Word version, const Manifest& manifest);

 private:
  const Levels& levels_;
  LocalSpan<Tenant> tenants_;
  std::vector<Tenant> in_use_;
};

}  // namespace farside::range
