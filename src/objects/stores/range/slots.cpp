#include "objects/stores/range/slots.hpp"

#include <algorithm>

namespace farside::range {

Slots::Slots(Memory& memory, LocalSpan<Tenant> tenants)
    : levels_(memory.levels), tenants_(tenants) {
  for (std::size_t index = 0; index < tenants.size(); ++index) {
    const Tenant tenant = tenants[index].load();
    if (tenant.version == 0) break;
    if (memory.rome.is_in_use(tenant.version)) in_use_.push_back(tenant);
  }
}

std::optional<std::size_t> Slots::find_free(std::size_t level) const {
  for (std::size_t slot = 0; slot < levels_[level].slots; ++slot) {
    const auto is_there = [&](const Tenant& it) { return it.slots[level] == slot + 1; };
    if (std::ranges::none_of(in_use_, is_there)) return slot;
  }
  return std::nullopt;
}

void Slots::let(Word version, const Manifest& manifest) {
  Tenant& tenant = in_use_.emplace_back(Tenant{version, {}});
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    const RunPlace place = manifest[level].place;
    if (place) tenant.slots[level] = static_cast<std::uint8_t>(place.slot + 1);
  }
  if (in_use_.size() < tenants_.size()) in_use_.emplace_back();
  tenants_.store(in_use_);
}

}  // namespace farside::range
