#include "fabric/verbs/queue_pair.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <system_error>

#include "fabric/verbs/memlock.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

/// With 7, Soft-RoCE never gives up on a dead peer.
constexpr std::uint8_t kRetries = 6;
constexpr std::uint8_t kHopLimit = 64;

ibv_qp_init_attr shape(ibv_cq* completions, int depth, int inline_limit) {
  ibv_qp_init_attr wanted = {};
  wanted.qp_type = IBV_QPT_RC;
  wanted.send_cq = wanted.recv_cq = completions;
  wanted.cap.max_send_wr = static_cast<std::uint32_t>(depth);
  wanted.cap.max_inline_data = static_cast<std::uint32_t>(inline_limit);
  wanted.cap.max_recv_wr = wanted.cap.max_send_sge = wanted.cap.max_recv_sge = 1;
  return wanted;
}

/// Varies, so that a stray packet for an earlier queue pair of the same number is out of sequence.
std::uint32_t fresh_packet_number() {
  const auto ticks = std::chrono::steady_clock::now().time_since_epoch().count();
  return static_cast<std::uint32_t>(ticks) & 0xffffff;
}

void check_same_network(GidKind ours, GidKind theirs) {
  const auto network = [](GidKind kind) {
    return kind == GidKind::kLinkLocal ? GidKind::kGlobalIpv6 : kind;
  };
  if (network(ours) == network(theirs)) return;
  throw ResourceError(
      fmt::format("cannot connect a port on {} to one on {}; set FARSIDE_VERBS_DEVICE or "
                  "FARSIDE_VERBS_GID_INDEX so that all nodes use one kind of address",
                  name_of(ours), name_of(theirs)));
}

}  // namespace

QueuePair QueuePair::requester(const Device& device, ibv_cq* completions, Alarm* alarm) {
  const Settings& settings = device.settings();
  ibv_qp_init_attr wanted = shape(completions, settings.send_depth, settings.inline_limit);
  wanted.qp_context = alarm;
  return {device, wanted, 0};
}

QueuePair QueuePair::responder(const Device& device, ibv_cq* completions) {
  return {device, shape(completions, 1, 0), kRemoteAccess};
}

QueuePair::QueuePair(const Device& device, ibv_qp_init_attr wanted, unsigned access)
    : device_(device), first_packet_(fresh_packet_number()) {
  // The inline limit cannot be queried: ask, step down, and read back what was granted.
  const std::uint32_t most_inline = wanted.cap.max_inline_data;
  for (;; wanted.cap.max_inline_data = wanted.cap.max_inline_data * 3 / 4) {
    ibv_qp_init_attr granted = wanted;
    pair_.reset(ibv_create_qp(device.domain(), &granted));
    if (pair_) {
      inline_limit_ = std::min(granted.cap.max_inline_data, most_inline);
      break;
    }
    if (wanted.cap.max_inline_data == 0) {
      constexpr std::size_t kRequestBytes = 64;
      throw_lock_error("create a queue pair", wanted.cap.max_send_wr * kRequestBytes);
    }
  }
  ibv_qp_attr init = {};
  init.qp_state = IBV_QPS_INIT;
  init.port_num = static_cast<std::uint8_t>(device.choice().port.number);
  init.qp_access_flags = access;
  modify(init, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

Greeting QueuePair::greeting() const {
  const Choice& choice = device_.choice();
  return {.queue_pair = pair_->qp_num,
          .first_packet = first_packet_,
          .lid = choice.port.lid,
          .gid_kind = kind_of(choice.gid),
          .gid = choice.gid.bytes,
          .needs_grh = choice.port.needs_grh,
          .mtu = device_.settings().mtu,
          .read_depth = device_.settings().read_depth,
          .max_message = choice.port.max_message};
}

void QueuePair::connect(const Greeting& peer) {
  check_same_network(kind_of(device_.choice().gid), peer.gid_kind);
  const Settings& settings = device_.settings();
  const auto mtu = static_cast<unsigned>(std::min(settings.mtu, peer.mtu));
  const auto read_depth = static_cast<std::uint8_t>(std::min(settings.read_depth, peer.read_depth));

  ibv_qp_attr receive = {};
  receive.qp_state = IBV_QPS_RTR;
  receive.ah_attr = route_to(peer);
  receive.path_mtu = static_cast<ibv_mtu>(std::countr_zero(mtu / 128));
  receive.dest_qp_num = peer.queue_pair;
  receive.rq_psn = peer.first_packet;
  receive.max_dest_rd_atomic = read_depth;
  modify(receive, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

  ibv_qp_attr send = {};
  send.qp_state = IBV_QPS_RTS;
  send.sq_psn = first_packet_;
  send.max_rd_atomic = read_depth;
  send.timeout = static_cast<std::uint8_t>(settings.timeout);
  send.retry_cnt = kRetries;
  modify(send, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                   IBV_QP_RNR_RETRY);
}

ibv_ah_attr QueuePair::route_to(const Greeting& peer) const {
  const Choice& choice = device_.choice();
  ibv_ah_attr route = {};
  route.port_num = static_cast<std::uint8_t>(choice.port.number);
  route.sl = static_cast<std::uint8_t>(device_.settings().service_level);
  route.dlid = peer.lid;
  if (choice.port.needs_grh || peer.needs_grh) {
    route.is_global = 1;
    std::ranges::copy(peer.gid, std::begin(route.grh.dgid.raw));
    route.grh.sgid_index = static_cast<std::uint8_t>(choice.gid.index);
    route.grh.hop_limit = kHopLimit;
    route.grh.traffic_class = static_cast<std::uint8_t>(device_.settings().traffic_class);
  }
  return route;
}

void QueuePair::modify(ibv_qp_attr& attributes, int mask) {
  const int error = ibv_modify_qp(pair_.get(), &attributes, mask | IBV_QP_STATE);
  if (error == 0) return;
  throw ResourceError(fmt::format(
      "cannot connect a queue pair: {} ({}); check the route to the peer, or choose another "
      "address with FARSIDE_VERBS_DEVICE and FARSIDE_VERBS_GID_INDEX",
      std::generic_category().message(error), device_.choice().reason));
}

}  // namespace farside::fabric::verbs
