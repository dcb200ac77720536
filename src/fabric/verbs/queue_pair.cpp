#include "fabric/verbs/queue_pair.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <system_error>
#include <thread>

#include "base/codec.hpp"
#include "fabric/verbs/memory.hpp"
#include "farside/error.hpp"

MSGPACK_ADD_ENUM(farside::fabric::verbs::GidKind);

namespace farside::fabric::verbs {
namespace {

struct EncodedInfo : QueuePairInfo {
  MSGPACK_DEFINE(queue_pair, first_packet, lid, gid_kind, gid, pkey, needs_grh, mtu, read_depth,
                 max_message, flush_word.base, flush_word.key, ready, in_order)
};

/// The most is 7, but with that Soft-RoCE never gives up on a dead peer.
constexpr std::uint8_t kRetries = 6;
constexpr std::uint8_t kHopLimit = 64;

/// An attempt to resolve an address takes a second, so these last as long as a packet's retries.
constexpr int kMaxResolutions = 30;

ibv_qp_init_attr init_attributes(ibv_cq* completions, int depth, int inline_limit) {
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

}  // namespace

std::string encode(const QueuePairInfo& info) { return base::encode(EncodedInfo{info}); }

QueuePairInfo decode(std::string_view message) { return base::decode<EncodedInfo>(message); }

QueuePair QueuePair::requester(const Device& device, ibv_pd* domain, ibv_cq* completions,
                               FatalEventSlot* fatal_event) {
  const Settings& settings = device.settings();
  ibv_qp_init_attr wanted =
      init_attributes(completions, settings.send_depth, settings.inline_limit);
  wanted.qp_context = fatal_event;
  return {device, domain, wanted, 0};
}

QueuePair QueuePair::responder(const Device& device, ibv_cq* completions) {
  return {device, device.domain(), init_attributes(completions, 1, 0), kRemoteAccess};
}

QueuePair::QueuePair(const Device& device, ibv_pd* domain, ibv_qp_init_attr wanted, unsigned access)
    : device_(device), first_packet_(fresh_packet_number()) {
  // The inline limit cannot be queried: ask, step down, and read back what was granted.
  const std::uint32_t most_inline = wanted.cap.max_inline_data;
  for (;; wanted.cap.max_inline_data = wanted.cap.max_inline_data * 3 / 4) {
    ibv_qp_init_attr granted = wanted;
    pair_.reset(ibv_create_qp(domain, &granted));
    if (pair_) {
      inline_limit_ = std::min(granted.cap.max_inline_data, most_inline);
      break;
    }
    if (wanted.cap.max_inline_data == 0) {
      constexpr std::size_t kRequestBytes = 64;
      const int error = errno;  // the same when either limit is reached
      throw_lock_error(fmt::format("create a queue pair ({} has a max_qp of {} for all processes, "
                                   "and each thread and peer that talk take two)",
                                   device.name(), device.choice().device.max_queue_pairs),
                       wanted.cap.max_send_wr * kRequestBytes, error);
    }
  }
  ibv_qp_attr init = {};
  init.qp_state = IBV_QPS_INIT;
  init.port_num = static_cast<std::uint8_t>(device.choice().port.number);
  init.qp_access_flags = access;
  init.pkey_index = static_cast<std::uint16_t>(device.choice().pkey_index);
  require(modify(init, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
}

QueuePairInfo QueuePair::info() const {
  const PortChoice& choice = device_.choice();
  return {.queue_pair = pair_->qp_num,
          .first_packet = first_packet_,
          .lid = choice.port.lid,
          .gid_kind = kind_of(choice.gid),
          .gid = choice.gid.bytes,
          .pkey = choice.port.pkeys.at(static_cast<std::size_t>(choice.pkey_index)),
          .needs_grh = choice.port.needs_grh,
          .mtu = device_.settings().mtu,
          .read_depth = device_.settings().read_depth,
          .max_message = choice.port.max_message};
}

void QueuePair::check_same_network(const QueuePairInfo& peer) const {
  const auto network = [](GidKind kind) {
    return kind == GidKind::kLinkLocal ? GidKind::kGlobalIpv6 : kind;
  };
  const QueuePairInfo own = info();
  if (network(own.gid_kind) != network(peer.gid_kind)) {
    throw ResourceError(
        fmt::format("cannot connect a port on {} to one on {}; set FARSIDE_VERBS_DEVICE or "
                    "FARSIDE_VERBS_GID_INDEX so that all nodes use one kind of address",
                    name_of(own.gid_kind), name_of(peer.gid_kind)));
  }
  if (own.pkey != peer.pkey) {
    throw ResourceError(
        fmt::format("cannot connect a port in partition {:#06x} to one in {:#06x}; set "
                    "FARSIDE_VERBS_PKEY_INDEX so that all nodes use one partition",
                    own.pkey, peer.pkey));
  }
}

QueuePairInfo QueuePair::connect(const Ask& ask) {
  using namespace std::chrono_literals;
  const std::string request = encode(info());
  bool connected = false;
  for (auto pause = 0us;; pause = std::clamp<std::chrono::microseconds>(2 * pause, 20us, 50ms)) {
    const QueuePairInfo far = decode(ask(request));
    connected = connected || try_connect(far);
    if (connected && far.ready) return far;
    std::this_thread::sleep_for(pause);
  }
}

bool QueuePair::try_connect(const QueuePairInfo& peer) {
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
  const int error = modify(receive, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  if (error == ETIMEDOUT && ++resolutions_timed_out_ < kMaxResolutions) return false;
  require(error);

  ibv_qp_attr send = {};
  send.qp_state = IBV_QPS_RTS;
  send.sq_psn = first_packet_;
  send.max_rd_atomic = read_depth;
  send.timeout = static_cast<std::uint8_t>(settings.timeout);
  send.retry_cnt = kRetries;
  require(modify(send, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                           IBV_QP_RNR_RETRY));
  return true;
}

/// The query covers only the bytes within one request. But a queue pair that places packets as they
/// arrive cannot promise even that, so one that promises it also keeps requests in order.
bool QueuePair::places_in_order(ibv_wr_opcode operation) const {
  if (const std::optional<bool> told = device_.settings().in_order) return *told;
  const DeviceInfo& device = device_.choice().device;
  // Soft-RoCE drops packets that are out of order.
  if (device.family == DeviceInfo::Family::kSoftRoce) return true;
  return !device.reorders_writes && ibv_query_qp_data_in_order(pair_.get(), operation, 0) == 1;
}

ibv_ah_attr QueuePair::route_to(const QueuePairInfo& peer) const {
  const PortChoice& choice = device_.choice();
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

int QueuePair::modify(ibv_qp_attr& attributes, int mask) {
  return ibv_modify_qp(pair_.get(), &attributes, mask | IBV_QP_STATE);
}

void QueuePair::require(int error) const {
  if (error == 0) return;
  throw ResourceError(fmt::format(
      "cannot connect a queue pair: {} ({}); check the route to the peer, or choose another "
      "address with FARSIDE_VERBS_DEVICE and FARSIDE_VERBS_GID_INDEX",
      std::generic_category().message(error), device_.choice().reason));
}

}  // namespace farside::fabric::verbs
