// Making, connecting and destroying queue pairs.

#include <algorithm>
#include <cerrno>
#include <functional>

#include "fabric/verbs/fake/state.hpp"

using namespace farside::fake;  // NOLINT(google-build-using-namespace): C names are global

namespace {

constexpr int kInitMask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int kReceiveMask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                             IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int kSendMask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                          IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;

int initialise(Pair& pair, const ibv_qp_attr& wanted) {
  if (wanted.port_num != 1) return violation("no such port");
  if (wanted.pkey_index >= host_of(pair).card.pkeys.size()) return violation("no such partition");
  pair.attributes.pkey_index = wanted.pkey_index;
  pair.attributes.qp_access_flags = wanted.qp_access_flags;
  if (wanted.qp_access_flags != 0) ++static_cast<Domain*>(pair.pd)->responders;
  return 0;
}

int ready_to_receive(Pair& pair, const ibv_qp_attr& wanted) {
  const Card& card = host_of(pair).card;
  const ibv_ah_attr& route = wanted.ah_attr;
  if (wanted.path_mtu > card.mtu) return violation("the MTU is above the port's");
  if (wanted.max_dest_rd_atomic > card.read_depth) return violation("the read depth is too large");
  if (card.ethernet && route.is_global == 0) return violation("Ethernet needs a global route");
  if (route.is_global != 0 && std::ranges::count(gids_of(host_of(pair)), route.grh.sgid_index,
                                                 &ibv_gid_entry::gid_index) == 0) {
    return violation("the GID index is a hole");
  }
  pair.attributes.ah_attr = route;
  pair.attributes.path_mtu = wanted.path_mtu;
  pair.attributes.dest_qp_num = wanted.dest_qp_num;
  pair.attributes.rq_psn = wanted.rq_psn;
  pair.attributes.max_dest_rd_atomic = wanted.max_dest_rd_atomic;
  return 0;
}

int ready_to_send(Pair& pair, const ibv_qp_attr& wanted) {
  if (wanted.max_rd_atomic > host_of(pair).card.read_depth) {
    return violation("the read depth is too large");
  }
  if (wanted.retry_cnt == 7 || wanted.timeout == 0) return violation("it may retry for ever");
  pair.attributes.timeout = wanted.timeout;
  pair.attributes.retry_cnt = wanted.retry_cnt;
  pair.attributes.sq_psn = wanted.sq_psn;
  pair.attributes.max_rd_atomic = wanted.max_rd_atomic;
  return 0;
}

int change_state(Pair& pair, const ibv_qp_attr& wanted, int mask) {
  const auto is = [&](ibv_qp_state from, ibv_qp_state to, int needed) {
    return pair.state == from && wanted.qp_state == to && mask == needed;
  };
  if (is(IBV_QPS_RESET, IBV_QPS_INIT, kInitMask)) return initialise(pair, wanted);
  if (is(IBV_QPS_INIT, IBV_QPS_RTR, kReceiveMask)) return ready_to_receive(pair, wanted);
  if (is(IBV_QPS_RTR, IBV_QPS_RTS, kSendMask)) return ready_to_send(pair, wanted);
  return violation("a change of state is out of order, or has the wrong attributes");
}

int resolve_address(const Pair& pair) {
  std::function<int(bool)> resolve;
  {
    const NetworkLock network_lock;
    resolve = network().resolve;
  }
  return resolve ? resolve(pair.attributes.qp_access_flags != 0) : 0;
}

}  // namespace

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const NetworkLock network_lock;
  const ibv_qp_init_attr& wanted = *qp_init_attr;
  if (wanted.qp_type != IBV_QPT_RC ||
      wanted.cap.max_inline_data > context_of(pd->context).host->card.inline_limit) {
    errno = EINVAL;
    return nullptr;
  }
  Nic& host = *context_of(pd->context).host;
  if (host.pairs == host.card.max_qp) {
    errno = ENOMEM;
    return nullptr;
  }
  ++host.pairs;
  auto* pair = new Pair();
  pair->context = pd->context;
  pair->pd = pd;
  pair->qp_context = wanted.qp_context;
  pair->send_cq = wanted.send_cq;
  pair->capacity = wanted.cap;
  pair->qp_num = network().next_pair++;
  network().pairs[pair->qp_num] = pair;
  ++network().pairs_made;
  queue_of(*pair).pairs.insert(pair);
  ++static_cast<Domain*>(pd)->children;
  return pair;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  if (attr->qp_state == IBV_QPS_RTR) {
    if (const int error = resolve_address(*static_cast<Pair*>(qp)); error != 0) return error;
  }
  const NetworkLock network_lock;
  const int error = change_state(*static_cast<Pair*>(qp), *attr, attr_mask);
  if (error == 0) qp->state = attr->qp_state;
  return error;
}

int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode /*op*/, std::uint32_t flags) {
  const NetworkLock network_lock;
  const bool answers = flags == 0 && qp->state == IBV_QPS_RTS;  // as mlx5 does
  return answers && context_of(qp->context).host->card.says_in_order ? 1 : 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
  const NetworkLock network_lock;
  auto* pair = static_cast<Pair*>(qp);
  land(*pair);  // what has been acknowledged lands; what is waiting never happens
  // The same on the responding side: a card's answer to this command follows its earlier writes.
  const auto requester = network().pairs.find(pair->attributes.dest_qp_num);
  if (requester != network().pairs.end()) land(*requester->second);
  for (Nic& host : network().hosts) {
    if (host.locked_by == pair) host.locked_by = nullptr;
  }
  --host_of(*pair).pairs;
  network().pairs.erase(qp->qp_num);
  network().busy.erase(pair);
  queue_of(*pair).pairs.erase(pair);
  auto* domain = static_cast<Domain*>(qp->pd);
  --domain->children;
  if (pair->attributes.qp_access_flags != 0) --domain->responders;
  delete pair;
  return 0;
}
