#include "base/numa.hpp"

#include <fmt/core.h>

#include <fstream>
#include <string>

#include "base/system.hpp"
#include "farside/error.hpp"

#ifdef FARSIDE_HAVE_HWLOC
#include <hwloc.h>
#endif

namespace farside::base {

bool has_several_numa_nodes() {
  std::string list;  // as "0" or "0-3"
  std::ifstream("/sys/devices/system/node/online") >> list;
  return list.find_first_of("-,") != std::string::npos;
}

#ifdef FARSIDE_HAVE_HWLOC

/// The function `hwloc_<name>`.
#define FARSIDE_HWLOC(name) library().function<decltype(hwloc_##name)>("hwloc_" #name)

namespace {

const SharedLibrary& library() {
  static const SharedLibrary loaded("libhwloc.so.15", "libhwloc15");
  return loaded;
}

using Set = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Set empty_set() {
  Set set(FARSIDE_HWLOC(bitmap_alloc)(), FARSIDE_HWLOC(bitmap_free));
  if (!set) throw std::bad_alloc();
  return set;
}

hwloc_obj_t first_at(hwloc_topology_t topology, int depth) {
  return FARSIDE_HWLOC(get_obj_by_depth)(topology, depth, 0);
}

}  // namespace

NumaMap::NumaMap(bool with_devices) {
  hwloc_topology_t made = nullptr;
  if (FARSIDE_HWLOC(topology_init)(&made) != 0) throw_system_error("start hwloc");
  topology_ = {made, FARSIDE_HWLOC(topology_destroy)};
  // These components would start GPU drivers, and "gl" would connect to X servers.
  for (const char* finder : {"gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"}) {
    FARSIDE_HWLOC(topology_set_components)(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, finder);
  }
  const auto devices = with_devices ? HWLOC_TYPE_FILTER_KEEP_ALL : HWLOC_TYPE_FILTER_KEEP_NONE;
  FARSIDE_HWLOC(topology_set_io_types_filter)(made, devices);
  if (FARSIDE_HWLOC(topology_load)(made) != 0) throw_system_error("survey the NUMA nodes");
}

std::optional<NumaNode> NumaMap::node_of_this_thread() const {
  const Set cpu = empty_set();
  const auto locate = FARSIDE_HWLOC(get_last_cpu_location);
  if (locate(topology_.get(), cpu.get(), HWLOC_CPUBIND_THREAD) != 0) return std::nullopt;
  hwloc_obj_t node = first_at(topology_.get(), HWLOC_TYPE_DEPTH_NUMANODE);
  const auto intersects = FARSIDE_HWLOC(bitmap_intersects);
  while (node && intersects(cpu.get(), node->cpuset) == 0) node = node->next_cousin;
  return node ? std::optional(node->os_index) : std::nullopt;
}

std::optional<NumaNode> NumaMap::node_of_device(std::string_view name) const {
  hwloc_obj_t place = first_at(topology_.get(), HWLOC_TYPE_DEPTH_OS_DEVICE);
  while (place && !(place->name && place->name == name)) place = place->next_cousin;
  while (place && !place->nodeset) place = place->parent;  // up through the PCI bridges
  if (!place || !place->parent) return std::nullopt;       // the root is near every node
  const int node = FARSIDE_HWLOC(bitmap_first)(place->nodeset);
  return node < 0 ? std::nullopt : std::optional(static_cast<NumaNode>(node));
}

bool NumaMap::thread_has_policy() const {
  hwloc_membind_policy_t policy = HWLOC_MEMBIND_FIRSTTOUCH;
  const int flags = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;
  FARSIDE_HWLOC(get_membind)(topology_.get(), empty_set().get(), &policy, flags);
  return policy != HWLOC_MEMBIND_FIRSTTOUCH && policy != HWLOC_MEMBIND_DEFAULT;
}

bool NumaMap::prefer(std::span<std::byte> memory, NumaNode node) const {
  const Set nodes = empty_set();
  FARSIDE_HWLOC(bitmap_only)(nodes.get(), node);
  // Without HWLOC_MEMBIND_STRICT, so that a full node spills to another.
  return FARSIDE_HWLOC(set_area_membind)(topology_.get(), memory.data(), memory.size(), nodes.get(),
                                         HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET) == 0;
}

#undef FARSIDE_HWLOC

#else

NumaMap::NumaMap(bool /*with_devices*/) {
  throw ResourceError(
      "this build cannot place memory on NUMA nodes; install libhwloc-dev and build Farside again");
}

std::optional<NumaNode> NumaMap::node_of_this_thread() const { return std::nullopt; }
std::optional<NumaNode> NumaMap::node_of_device(std::string_view /*name*/) const { return {}; }
bool NumaMap::thread_has_policy() const { return false; }
bool NumaMap::prefer(std::span<std::byte> /*memory*/, NumaNode /*node*/) const { return false; }

#endif

NumaPolicy::NumaPolicy(std::string_view setting, std::string_view nic)
    : is_explicit_(!setting.empty()) {
  if (setting == "any" || (!is_explicit_ && !has_several_numa_nodes())) return;
  const bool near_nic = setting != "user" && !nic.empty();
  try {
    map_.emplace(near_nic);
  } catch (const ResourceError&) {
    if (is_explicit_) throw;
    return;
  }
  if (near_nic) nic_ = map_->node_of_device(nic);
  if (!is_explicit_ && map_->thread_has_policy()) *this = NumaPolicy();
}

std::optional<NumaNode> NumaPolicy::choose() const {
  return nic_ || !map_ ? nic_ : map_->node_of_this_thread();
}

void NumaPolicy::apply(std::span<std::byte> pages, NumaNode node) const {
  if (map_->prefer(pages, node) || !is_explicit_) return;
  throw_system_error(fmt::format(
      "put network memory on NUMA node {}, as FARSIDE_NUMA or JobOptions::numa asks", node));
}

}  // namespace farside::base
