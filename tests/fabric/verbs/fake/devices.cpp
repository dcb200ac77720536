// Listing, opening and querying devices, and their asynchronous events.

#include <endian.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "fabric/verbs/fake/state.hpp"

namespace farside::fake {

void list_cards(const std::vector<Card>& cards) {
  Network& net = network();
  std::vector<ibv_device*>& listed = net.listed.emplace();
  for (const Card& card : cards) {
    Nic& host = net.hosts.emplace_back();
    host.card = card;
    host.transport_type = card.transport;
    host.address = static_cast<std::uint16_t>(net.hosts.size());
    listed.push_back(&host);
  }
}

std::vector<ibv_gid_entry> gids_of(const Nic& host) {
  const auto entry = [&](int index, ibv_gid_type type, std::size_t at, std::uint8_t first,
                         std::uint8_t second) {
    ibv_gid_entry gid = {};
    gid.gid_index = static_cast<std::uint32_t>(index);
    gid.port_num = 1;
    gid.gid_type = type;
    gid.gid.raw[at] = first;
    gid.gid.raw[at + 1] = second;
    gid.gid.raw[14] = static_cast<std::uint8_t>(host.address >> 8);
    gid.gid.raw[15] = static_cast<std::uint8_t>(host.address);
    return gid;
  };
  if (!host.card.ethernet) {
    ibv_gid_entry gid = entry(0, IBV_GID_TYPE_IB, 0, 0xfe, 0x80);
    gid.gid.raw[7] = host.card.subnet;
    return {gid};
  }
  return {entry(0, IBV_GID_TYPE_ROCE_V1, 0, 0xfe, 0x80),
          entry(1, IBV_GID_TYPE_ROCE_V2, 0, 0xfe, 0x80),
          entry(host.card.gid_index, IBV_GID_TYPE_ROCE_V2, 10, 0xff, 0xff)};
}

}  // namespace farside::fake

using namespace farside::fake;  // NOLINT(google-build-using-namespace): C names are global

ibv_device** ibv_get_device_list(int* num_devices) {
  const NetworkLock network_lock;
  if (!network().listed)
    list_cards({{.reorders = std::getenv("FARSIDE_FAKE_REORDERS") != nullptr}});
  const std::vector<ibv_device*> listed = network().listed.value_or(std::vector<ibv_device*>());
  if (num_devices != nullptr) *num_devices = static_cast<int>(listed.size());
  auto* list = new ibv_device*[listed.size() + 1]();
  std::ranges::copy(listed, list);
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) {
  return static_cast<Nic*>(device)->card.name.c_str();
}

ibv_context* ibv_open_device(ibv_device* device) {
  const NetworkLock network_lock;
  auto* host = static_cast<Nic*>(device);
  if (!host->card.permitted) {
    errno = EACCES;
    return nullptr;
  }
  auto* extended = new Context();
  extended->sz = sizeof(verbs_context);
  extended->alloc_td = alloc_td;
  extended->dealloc_td = dealloc_td;
  extended->alloc_parent_domain = alloc_parent_domain;
  ibv_context* context = &extended->context;
  context->abi_compat = __VERBS_ABI_IS_EXTENDED;
  context->device = extended->host = host;
  context->async_fd = eventfd(0, EFD_CLOEXEC);
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  network().contexts.insert(extended);
  return context;
}

int ibv_close_device(ibv_context* context) {
  const NetworkLock network_lock;
  Context* closing = &context_of(context);
  if (closing->children != 0) return violation("a device was closed before its domain or queues");
  close(context->async_fd);
  network().contexts.erase(closing);
  delete closing;
  return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  const Card& card = context_of(context).host->card;
  *device_attr = {};
  device_attr->vendor_id = card.vendor;
  device_attr->vendor_part_id = card.part;
  device_attr->max_qp = card.max_qp;
  device_attr->atomic_cap = card.atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE;
  device_attr->max_qp_wr = device_attr->max_cqe = 8192;
  device_attr->max_qp_rd_atom = device_attr->max_qp_init_rd_atom = card.read_depth;
  device_attr->phys_port_cnt = 1;
  return 0;
}

// The parentheses keep the header's macro of the same name away.
int(ibv_query_port)(ibv_context* context, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  if (port_num != 1) return EINVAL;
  const Nic& host = *context_of(context).host;
  auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
  port.state = host.card.active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  port.link_layer = host.card.ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  port.lid = host.card.ethernet ? 0 : host.address;
  port.max_mtu = IBV_MTU_4096;
  port.active_mtu = host.card.mtu;
  port.max_msg_sz = host.card.max_message;
  port.gid_tbl_len = 16;
  port.pkey_tbl_len = static_cast<std::uint16_t>(host.card.pkeys.size());
  return 0;
}

int ibv_query_pkey(ibv_context* context, std::uint8_t /*port_num*/, int index, __be16* pkey) {
  *pkey = htobe16(context_of(context).host->card.pkeys.at(static_cast<std::size_t>(index)));
  return 0;
}

ibv_fork_status ibv_is_fork_initialized() {
  const NetworkLock network_lock;
  return network().fork_status;
}

int ibv_fork_init() {
  const NetworkLock network_lock;
  if (network().too_late_for_fork_init) return EINVAL;
  if (network().fork_status == IBV_FORK_UNNEEDED) violation("a needless ibv_fork_init");
  network().fork_status = IBV_FORK_ENABLED;
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t max_entries,
                             std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
  const std::vector<ibv_gid_entry> gids = gids_of(*context_of(context).host);
  if (gids.size() > max_entries) return -EINVAL;
  return std::ranges::copy(gids, entries).out - entries;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  const NetworkLock network_lock;
  Context& own = context_of(context);
  if (own.events.empty()) {
    if ((fcntl(context->async_fd, F_GETFL) & O_NONBLOCK) == 0)
      violation("a read of events would block");
    errno = EAGAIN;
    return -1;
  }
  *event = own.events.front();
  own.events.pop_front();
  ++static_cast<Queue*>(event->element.cq)->unacknowledged;
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  const NetworkLock network_lock;
  --static_cast<Queue*>(event->element.cq)->unacknowledged;
  network().acknowledged.notify_all();
}
