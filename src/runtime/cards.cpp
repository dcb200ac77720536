#include "runtime/cards.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <tuple>

#include "base/codec.hpp"
#include "base/host_identity.hpp"
#include "farside/job.hpp"
#include "runtime/fabrics.hpp"

namespace farside::runtime {
namespace {

std::string own_host_name() {
  utsname system = {};
  uname(&system);
  return system.nodename;
}

std::string own_host_id() {
  const std::string identity = base::host_identity();
  return fmt::format("{:016x}", XXH64(identity.data(), identity.size(), 0));
}

struct EncodedCard : Card {
  MSGPACK_DEFINE(host_name, host_id, forced, has_ofi, rdma.networks, rdma.queue_pairs,
                 rdma.connections)
};

}  // namespace

Card own_card(const std::string& forced, bool may_span_hosts) {
  if (!forced.empty()) std::ignore = find_fabric({.name = forced, .reason = {}});
  Card card{.host_name = own_host_name(),
            .host_id = own_host_id(),
            .forced = forced,
            .has_ofi = std::ranges::count(fabric_names(), "ofi") != 0};
  if (may_span_hosts && (forced.empty() || forced == "verbs")) card.rdma = rdma_offer();
  card.rdma.networks.resize(std::min(card.rdma.networks.size(), kMaxNetworks));
  return card;
}

std::string encode(const Card& card) { return base::encode(EncodedCard{card}); }

Card decode_card(std::string_view bytes) { return base::decode<EncodedCard>(bytes); }

}  // namespace farside::runtime
