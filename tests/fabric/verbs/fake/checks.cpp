// Whether a request gets through: routes, keys and bounds.

#include <cstring>

#include "fabric/verbs/fake/state.hpp"

namespace farside::fake {
namespace {

/// Two ports talk if their keys name one partition, and at least one is a full member of it.
bool share_partition(const Pair& one, const Pair& other) {
  constexpr unsigned kFullMember = 0x8000;
  const unsigned ours = host_of(one).card.pkeys.at(one.attributes.pkey_index);
  const unsigned theirs = host_of(other).card.pkeys.at(other.attributes.pkey_index);
  return (ours | kFullMember) == (theirs | kFullMember) && (ours | theirs) > kFullMember;
}

bool routes(const Pair& from, const Pair& to) {
  const ibv_ah_attr& route = from.attributes.ah_attr;
  const Card& card = host_of(from).card;
  if (!card.ethernet) {
    return route.dlid == host_of(to).address && card.subnet == host_of(to).card.subnet &&
           share_partition(from, to);
  }
  const ibv_gid gid = gids_of(host_of(to)).back().gid;
  return route.grh.sgid_index == card.gid_index && route.grh.hop_limit > 0 &&
         std::memcmp(route.grh.dgid.raw, gid.raw, sizeof gid.raw) == 0;
}

bool agree(const Pair& requester, const Pair& responder) {
  const ibv_qp_attr& ours = requester.attributes;
  const ibv_qp_attr& theirs = responder.attributes;
  return theirs.dest_qp_num == requester.qp_num && ours.sq_psn == theirs.rq_psn &&
         ours.path_mtu == theirs.path_mtu && ours.max_rd_atomic <= theirs.max_dest_rd_atomic;
}

bool covers(std::uint32_t lkey, const Pair& pair, std::uint64_t address, std::size_t size,
            unsigned access) {
  const auto found = network().regions.find(lkey);
  if (found == network().regions.end()) return false;
  const Region& region = *found->second;
  const std::uint64_t offset = address - reinterpret_cast<std::uintptr_t>(region.addr);
  return region.pd == domain_of(pair).protection && (region.access & access) == access &&
         offset <= region.length && size <= region.length - offset;
}

ibv_wc_status reject(ibv_wc_status status, const char* why) {
  violation(why);
  return status;
}

}  // namespace

Pair* peer_of(const Pair& pair) {
  const auto found = network().pairs.find(pair.attributes.dest_qp_num);
  if (found == network().pairs.end()) return nullptr;
  Pair& peer = *found->second;
  if (!routes(pair, peer) || !routes(peer, pair)) return nullptr;
  if (agree(pair, peer)) return &peer;
  violation("the two ends disagree on numbers, the MTU or the read depth");
  return nullptr;
}

ibv_wc_status check(const Pair& pair, const Pair& peer, const Request& request) {
  const ibv_send_wr& header = request.header;
  const std::size_t size = request.local.length;
  if (size > host_of(pair).card.max_message || size > host_of(peer).card.max_message) {
    return reject(IBV_WC_LOC_LEN_ERR, "a message is too long");
  }
  const bool atomic = !is_write(request) && !is_read(request);
  if (atomic && (size != 8 || header.wr.atomic.remote_addr % 8 != 0)) {
    return reject(IBV_WC_REM_INV_REQ_ERR, "an atomic is not on 8 aligned bytes");
  }
  if (size == 0) return IBV_WC_SUCCESS;
  // Each packet is a transfer of its own, and all but the last are as long as the MTU.
  const bool is_inline = (header.send_flags & IBV_SEND_INLINE) != 0;
  if (size > std::size_t{128} << pair.attributes.path_mtu &&
      (header.wr.rdma.remote_addr % 8 != 0 || (!is_inline && request.local.addr % 8 != 0))) {
    violation("a word is split between two packets");
  }

  if (!is_inline && !covers(request.local.lkey, pair, request.local.addr, size,
                            is_write(request) ? 0 : IBV_ACCESS_LOCAL_WRITE)) {
    return reject(IBV_WC_LOC_PROT_ERR, "a local key or range is bad");
  }
  const unsigned access = atomic             ? IBV_ACCESS_REMOTE_ATOMIC
                          : is_read(request) ? IBV_ACCESS_REMOTE_READ
                                             : IBV_ACCESS_REMOTE_WRITE;
  const std::uint32_t rkey = atomic ? header.wr.atomic.rkey : header.wr.rdma.rkey;
  if ((peer.attributes.qp_access_flags & access) == 0 ||
      !covers(~rkey, peer, header.wr.rdma.remote_addr, size, access)) {
    return reject(IBV_WC_REM_ACCESS_ERR, "a remote key or range is bad");
  }
  return IBV_WC_SUCCESS;
}

}  // namespace farside::fake
