// What makes the NIC look like other cards and kernels, and the fabric's rules for setting it up.

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "fabric/verbs/fake/state.hpp"

// The linker's --wrap sends a call of NAME to __wrap_NAME, and one of __real_NAME to NAME.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
decltype(ibv_open_device) __real_ibv_open_device;
decltype(ibv_close_device) __real_ibv_close_device;
decltype(ibv_reg_mr_iova2) __real_ibv_reg_mr_iova2;
decltype(ibv_dereg_mr) __real_ibv_dereg_mr;
decltype(ibv_create_qp) __real_ibv_create_qp;
decltype(ibv_modify_qp) __real_ibv_modify_qp;
}

namespace farside::fake {
namespace {

void list_cards(const std::vector<Card>& cards) {
  Network& net = network();
  net.listed.emplace();
  for (const Card& card : cards) {
    net.listed->push_back(
        &net.hosts.emplace_back(card, static_cast<std::uint16_t>(net.hosts.size() + 1)));
  }
}

bool is_hole(const Host& host, std::size_t index) {
  return index >= host.gids.size() || host.gids[index].global.interface_id == 0;
}

bool is_mapped(void* address, std::size_t size) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) % sysconf(_SC_PAGESIZE);
  return msync(static_cast<std::byte*>(address) - offset, offset + size, MS_ASYNC) == 0;
}

/// Returns an error number, or 0.
int admit_region(const Card& card, std::size_t size, unsigned access) {
  const nic::Lock lock;
  Network& net = network();
  const bool is_remote = (access & IBV_ACCESS_REMOTE_WRITE) != 0;
  if ((access & IBV_ACCESS_RELAXED_ORDERING) == 0 && card.relaxed_only) return EOPNOTSUPP;
  if (net.fork_status == IBV_FORK_DISABLED &&
      (!std::exchange(net.too_late_for_fork_init, true) || is_remote)) {
    violation("a fork would take registered pages from the parent");
  }
  rlimit limit = {};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return card.counts_memlock && net.locked_bytes + size > limit.rlim_cur ? ENOMEM : 0;
}

ibv_td* alloc_td(ibv_context* context, ibv_td_init_attr* options) {
  {
    const nic::Lock lock;
    Host& host = host_of(context);
    errno = ENOMEM;
    if (host.thread_domains == host.looks.thread_domains) return nullptr;
    ++host.thread_domains;
  }
  return network().unwrapped.alloc_td(context, options);
}

int dealloc_td(ibv_td* td) {
  {
    const nic::Lock lock;
    --host_of(td->context).thread_domains;
  }
  return network().unwrapped.dealloc_td(td);
}

/// Returns an error number, or 0.
int resolve_route(ibv_qp* qp, const ibv_ah_attr& route) {
  std::function<int(bool)> resolve;
  bool is_responder = false;
  {
    const nic::Lock lock;
    const Host& host = host_of(qp->context);
    if (host.looks.ethernet && (route.is_global == 0 || route.grh.hop_limit == 0)) {
      return violation("Ethernet needs a global route");
    }
    if (route.is_global != 0 && is_hole(host, route.grh.sgid_index)) {
      return violation("the GID index is a hole");
    }
    resolve = network().resolve;
    is_responder = nic::pair_of(qp).attributes.qp_access_flags != 0;
  }
  return resolve ? resolve(is_responder) : 0;
}

}  // namespace

Host::Host(const fake::Card& its_looks, std::uint16_t address)
    : nic::Card(
          its_looks.name.c_str(), address,
          {.relaxed = its_looks.reorders, .out_of_order = its_looks.reorders, .bare_verbs = true}),
      looks(its_looks) {
  transport_type = looks.transport;
  inline_limit = looks.inline_limit;
  pkeys = looks.pkeys;
  limits.vendor_id = looks.vendor;
  limits.vendor_part_id = looks.part;
  limits.max_qp = looks.max_qp;
  limits.max_qp_rd_atom = limits.max_qp_init_rd_atom = looks.read_depth;
  if (!looks.atomics) limits.atomic_cap = IBV_ATOMIC_NONE;
  if (!looks.active) port.state = IBV_PORT_DOWN;
  port.active_mtu = looks.mtu;
  port.max_msg_sz = looks.max_message;
  port.gid_tbl_len = 16;
  port.pkey_tbl_len = static_cast<std::uint16_t>(pkeys.size());

  gids.resize(1);
  gids[0].raw[7] = looks.subnet;
  if (!looks.ethernet) return;
  port.link_layer = IBV_LINK_LAYER_ETHERNET;
  port.lid = 0;
  gids.resize(looks.gid_index + 1);
  gids[1] = gids[0];
  gids.back() = {
      .raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0, 0, gids[0].raw[14], gids[0].raw[15]}};
}

void plug(const std::vector<Card>& cards) {
  const nic::Lock lock;
  list_cards(cards);
}

extern "C" {

ibv_device** __wrap_ibv_get_device_list(int* count) {
  const nic::Lock lock;
  if (!network().listed) list_cards({{}});
  const std::vector<ibv_device*>& listed = *network().listed;
  if (count != nullptr) *count = static_cast<int>(listed.size());
  auto* list = new ibv_device*[listed.size() + 1]();
  std::ranges::copy(listed, list);
  return list;
}

ibv_context* __wrap_ibv_open_device(ibv_device* device) {
  errno = EACCES;
  if (!static_cast<Host*>(device)->looks.permitted) return nullptr;
  ibv_context* context = __real_ibv_open_device(device);
  if (context == nullptr) return nullptr;
  const nic::Lock lock;
  verbs_context& operations = *verbs_get_ctx(context);
  if (network().unwrapped.sz == 0) network().unwrapped = operations;
  operations.alloc_td = alloc_td;
  operations.dealloc_td = dealloc_td;
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  network().contexts.insert(context);
  return context;
}

int __wrap_ibv_close_device(ibv_context* context) {
  {
    const nic::Lock lock;
    if (nic::context_of(context).children == 0) network().contexts.erase(context);
  }
  return __real_ibv_close_device(context);
}

ssize_t __wrap__ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t most,
                                    std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
  const Host& host = host_of(context);
  if (host.gids.size() > most) return -EINVAL;
  ssize_t count = 0;
  for (std::uint32_t index = 0; index < host.gids.size(); ++index) {
    const ibv_gid_type of_ethernet = index == 0 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
    if (is_hole(host, index)) continue;
    entries[count++] = {host.gids[index], index, 1,
                        host.looks.ethernet ? of_ethernet : IBV_GID_TYPE_IB};
  }
  return count;
}

ibv_fork_status __wrap_ibv_is_fork_initialized() {
  const nic::Lock lock;
  return network().fork_status;
}

int __wrap_ibv_fork_init() {
  const nic::Lock lock;
  if (network().too_late_for_fork_init) return EINVAL;
  if (network().fork_status == IBV_FORK_UNNEEDED) violation("a needless ibv_fork_init");
  network().fork_status = IBV_FORK_ENABLED;
  return 0;
}

ibv_mr* __wrap_ibv_reg_mr_iova2(ibv_pd* pd, void* address, std::size_t size, std::uint64_t iova,
                                unsigned access) {
  errno = admit_region(host_of(pd->context).looks, size, access);
  ibv_mr* region = errno == 0 ? __real_ibv_reg_mr_iova2(pd, address, size, iova, access) : nullptr;
  if (region == nullptr) return nullptr;
  const nic::Lock lock;
  network().locked_bytes += size;
  constexpr std::size_t kFirstPrefixBytes = 64 << 10;  // as in fabric/fabric.hpp
  if (size == kFirstPrefixBytes && (access & IBV_ACCESS_REMOTE_WRITE) != 0) {
    network().reservations.insert(address);
  }
  return region;
}

ibv_mr* __wrap_ibv_reg_mr(ibv_pd* pd, void* address, std::size_t size, int access) {
  return __wrap_ibv_reg_mr_iova2(pd, address, size, reinterpret_cast<std::uintptr_t>(address),
                                 access);
}

int __wrap_ibv_dereg_mr(ibv_mr* mr) {
  {
    const nic::Lock lock;
    const nic::Mapping& mapping = static_cast<nic::Region*>(mr)->mapping;
    const auto reaches_it = [&](const auto& entry) {
      const nic::QueuePair& pair = *entry.second;
      return pair.qp_base.pd == mr->pd && pair.attributes.qp_access_flags != 0;
    };
    if (!is_mapped(mr->addr, mr->length)) violation("memory was unmapped while it was registered");
    if ((mapping.access & IBV_ACCESS_REMOTE_WRITE) != 0 &&
        !network().reservations.contains(mr->addr) &&
        std::ranges::any_of(nic::nic().pairs, reaches_it)) {
      violation("a region went before the queue pairs that reach it");
    }
    network().locked_bytes -= mr->length;
  }
  return __real_ibv_dereg_mr(mr);
}

ibv_qp* __wrap_ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* wanted) {
  ibv_qp* made = __real_ibv_create_qp(pd, wanted);
  if (made == nullptr) return nullptr;
  const nic::Lock lock;
  ++network().pairs_made;
  network().last_reads.erase(made->qp_num);
  return made;
}

int __wrap_ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* wanted, int mask) {
  if ((mask & IBV_QP_AV) != 0) {
    if (const int error = resolve_route(qp, wanted->ah_attr); error != 0) return error;
  }
  if ((mask & IBV_QP_TIMEOUT) != 0 && (wanted->retry_cnt == 7 || wanted->timeout == 0)) {
    const nic::Lock lock;
    return violation("it may retry for ever");
  }
  return __real_ibv_modify_qp(qp, wanted, mask);
}

int __wrap_ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode /*opcode*/, std::uint32_t flags) {
  const bool answers = flags == 0 && qp->state == IBV_QPS_RTS;  // as mlx5 does
  return answers && host_of(qp->context).looks.says_in_order ? 1 : 0;
}

}  // extern "C"
}  // namespace farside::fake
// NOLINTEND(readability-identifier-naming)
