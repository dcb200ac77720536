#include "fabric/verbs/survey.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "fabric/verbs/handles.hpp"

namespace farside::fabric::verbs {
namespace {

constexpr std::uint32_t kAmazon = 0x1d0f;

/// Soft-RoCE reports no vendor, under one number or the other.
bool is_software(std::uint32_t vendor) { return vendor == 0 || vendor == 0xffffff; }

DeviceInfo::Family family_of(const ibv_device& device, const ibv_device_attr& attributes) {
  using enum DeviceInfo::Family;
  if (attributes.vendor_id == kAmazon) return kEfa;
  if (device.transport_type == IBV_TRANSPORT_IWARP) return kIwarp;
  if (device.transport_type != IBV_TRANSPORT_IB) return kOther;
  return is_software(attributes.vendor_id) ? kSoftRoce : kCard;
}

GidInfo::Type type_of(const ibv_gid_entry& entry) {
  using enum GidInfo::Type;
  if (entry.gid_type == IBV_GID_TYPE_ROCE_V2) return kRoceV2;
  return entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? kRoceV1 : kInfiniBand;
}

/// `capacity` is the length of all the device's tables together.
void add_gids(ibv_context* context, std::size_t capacity, std::vector<PortInfo>& ports) {
  std::vector<ibv_gid_entry> entries(capacity);
  const ssize_t count = ibv_query_gid_table(context, entries.data(), entries.size(), 0);
  entries.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  for (const ibv_gid_entry& entry : entries) {
    const auto port = std::ranges::find(ports, static_cast<int>(entry.port_num), &PortInfo::number);
    if (port == ports.end() || entry.gid_index > UINT8_MAX) continue;  // a route holds one byte
    port->gids.push_back({.index = static_cast<int>(entry.gid_index),
                          .type = type_of(entry),
                          .bytes = std::to_array(entry.gid.raw)});
  }
}

std::vector<PortInfo> ports_of(ibv_context* context, int count) {
  std::vector<PortInfo> ports;
  std::size_t gid_capacity = 0;
  for (int number = 1; number <= count; ++number) {
    ibv_port_attr port = {};
    if (ibv_query_port(context, static_cast<std::uint8_t>(number), &port) != 0) continue;
    const bool ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
    ports.push_back({.number = number,
                     .active = port.state == IBV_PORT_ACTIVE,
                     .ethernet = ethernet,
                     .needs_grh = ethernet || (port.flags & IBV_QPF_GRH_REQUIRED) != 0,
                     .lid = port.lid,
                     .mtu = 128 << port.active_mtu,
                     .max_message = port.max_msg_sz});
    gid_capacity += static_cast<std::size_t>(port.gid_tbl_len);
  }
  add_gids(context, gid_capacity, ports);
  return ports;
}

DeviceInfo examine(ibv_device* device) {
  const std::string name = ibv_get_device_name(device);
  const Handle<ibv_context> context(ibv_open_device(device));
  ibv_device_attr attributes = {};
  const int error = context ? ibv_query_device(context.get(), &attributes) : errno;
  if (!context || error != 0)
    return {.name = name, .error = std::generic_category().message(error)};
  return {.name = name,
          .family = family_of(*device, attributes),
          .atomics = attributes.atomic_cap != IBV_ATOMIC_NONE,
          .send_depth = std::min(attributes.max_qp_wr, attributes.max_cqe),
          .read_depth = std::min(attributes.max_qp_rd_atom, attributes.max_qp_init_rd_atom),
          .ports = ports_of(context.get(), attributes.phys_port_cnt)};
}

}  // namespace

std::vector<DeviceInfo> survey() {
  std::vector<DeviceInfo> devices;
  for (ibv_device* device : DeviceList()) devices.push_back(examine(device));
  return devices;
}

}  // namespace farside::fabric::verbs
