#include "core/live/locality.hpp"

#include <fmt/core.h>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::core {

Locality::Locality(std::string_view wish, std::string_view nic) : wished_(!wish.empty()) {
  if (wish == "any" || (!wished_ && !base::has_several_numa_nodes())) return;
  const bool near_nic = wish != "user" && !nic.empty();
  try {
    map_.emplace(near_nic);
  } catch (const ResourceError&) {
    if (wished_) throw;
    return;
  }
  if (near_nic) nic_ = map_->node_of_device(nic);
  if (!wished_ && map_->thread_has_policy()) *this = Locality();
}

std::optional<base::NumaNode> Locality::choose() const {
  return nic_ || !map_ ? nic_ : map_->node_of_this_thread();
}

void Locality::direct(std::span<std::byte> pages, base::NumaNode node) const {
  if (map_->prefer(pages, node) || !wished_) return;
  base::throw_system_error(fmt::format(
      "put network memory on NUMA node {}, as FARSIDE_NUMA or JobOptions::numa asks", node));
}

}  // namespace farside::core
