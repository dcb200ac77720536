#include "runtime/fabric_choice.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "base/codec.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "fabric/ofi/ofi.hpp"
#include "fabric/shm/shm.hpp"
#include "farside/error.hpp"
#include "farside/job.hpp"

namespace farside::runtime {
namespace {

std::string own_host_name() {
  utsname system = {};
  uname(&system);
  return system.nodename;
}

std::string own_machine_id() {
  const std::string identity = base::machine_identity();
  return fmt::format("{:016x}", XXH64(identity.data(), identity.size(), 0));
}

struct EncodedNodeInfo : NodeInfo {
  MSGPACK_DEFINE(host_name, machine_id, forced, has_ofi, rdma.networks, rdma.queue_pairs,
                 rdma.connections)
};

using Nodes = std::span<const NodeInfo>;

template <class Predicate>
Ranks ranks_where(Nodes nodes, Predicate holds) {
  Ranks ranks;
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    if (holds(nodes[rank])) ranks.push_back(static_cast<Rank>(rank));
  }
  return ranks;
}

const NodeInfo& info_of(Nodes nodes, Rank rank) { return nodes[static_cast<std::size_t>(rank)]; }

/// The first of rank 0's networks that every node has a port on.
std::optional<std::uint32_t> common_network(Nodes nodes) {
  for (const std::uint32_t network : nodes[0].rdma.networks) {
    const auto is_on_it = [&](const NodeInfo& node) {
      return std::ranges::count(node.rdma.networks, network) != 0;
    };
    if (std::ranges::all_of(nodes, is_on_it)) return network;
  }
  return std::nullopt;
}

/// Why one thread on each node could not talk to every node over verbs; empty if it could.
std::string why_not_verbs(Nodes nodes) {
  const Ranks portless =
      ranks_where(nodes, [](const NodeInfo& node) { return node.rdma.networks.empty(); });
  if (!portless.empty()) return "no usable RDMA device at " + base::format_ranks(portless);
  if (!common_network(nodes)) {
    return "no RDMA network that all are on (`farside doctor` lists each host's)";
  }
  const Ranks short_of_memory = ranks_where(
      nodes, [&](const NodeInfo& node) { return node.rdma.connections < nodes.size(); });
  if (!short_of_memory.empty()) {
    return fmt::format("a memlock limit that is too low for {} RDMA connections at {}",
                       nodes.size(), base::format_ranks(short_of_memory));
  }
  std::map<std::string_view, std::size_t> pairs_wanted;  // a machine's nodes share its device
  for (const NodeInfo& node : nodes) pairs_wanted[node.host_name] += 2 * nodes.size();
  const Ranks short_of_pairs = ranks_where(nodes, [&](const NodeInfo& node) {
    return node.rdma.queue_pairs < pairs_wanted.at(node.host_name);
  });
  if (short_of_pairs.empty()) return {};
  return fmt::format("an RDMA device whose max_qp is too low for {} nodes at {}", nodes.size(),
                     base::format_ranks(short_of_pairs));
}

/// The nodes that are not on rank 0's machine.
Ranks elsewhere(Nodes nodes) {
  return ranks_where(nodes,
                     [&](const NodeInfo& node) { return !node.shares_machine_with(nodes[0]); });
}

void check_one_machine(Nodes nodes) {
  const Ranks away = elsewhere(nodes);
  if (away.empty()) return;
  const std::string& here = nodes[0].host_name;
  const std::string& there = info_of(nodes, away[0]).host_name;
  throw UsageError(fmt::format(
      "the fabric shm needs all nodes on one host, but rank 0 is on {} and rank {} {}; force no "
      "fabric, or use verbs or ofi",
      here, away[0], here == there ? "has another kernel, namespace or user" : "on " + there));
}

core::FabricChoice forced_choice(Nodes nodes, const Ranks& forcing) {
  const std::string& fabric = info_of(nodes, forcing[0]).forced;
  for (const Rank rank : forcing) {
    if (info_of(nodes, rank).forced == fabric) continue;
    throw UsageError(
        fmt::format("the nodes disagree on the fabric: rank {} forces {}, but rank {} forces {}; "
                    "give all the same FARSIDE_FABRIC or JobOptions::fabric, or none",
                    forcing[0], fabric, rank, info_of(nodes, rank).forced));
  }
  if (fabric == "shm") check_one_machine(nodes);
  return {fabric, "forced by " + base::format_ranks(forcing)};
}

core::FabricChoice automatic_choice(Nodes nodes) {
  if (elsewhere(nodes).empty()) return {"shm", "all nodes share a host"};
  const std::string obstacle = why_not_verbs(nodes);
  if (obstacle.empty()) return {"verbs", "the job spans hosts, and all are on one RDMA network"};
  const std::string reason = "the job spans hosts, with " + obstacle;
  const Ranks without_ofi = ranks_where(nodes, [](const NodeInfo& node) { return !node.has_ofi; });
  if (without_ofi.empty()) return {"ofi", reason};
  throw ResourceError(
      fmt::format("no fabric joins the nodes: {}, and no ofi in the build of {}; build "
                  "Farside again with -DFARSIDE_WITH_OFI=ON",
                  reason, base::format_ranks(without_ofi)));
}

}  // namespace

NodeInfo own_node_info(const std::string& forced, bool may_span_machines) {
  if (!forced.empty()) std::ignore = find_fabric({.name = forced, .reason = {}});
  NodeInfo node{.host_name = own_host_name(),
                .machine_id = own_machine_id(),
                .forced = forced,
                .has_ofi = std::ranges::count(fabric_names(), "ofi") != 0};
  if (may_span_machines && (forced.empty() || forced == "verbs")) node.rdma = rdma_offer();
  node.rdma.networks.resize(std::min(node.rdma.networks.size(), kMaxNetworks));
  return node;
}

std::string encode(const NodeInfo& node) { return base::encode(EncodedNodeInfo{node}); }

NodeInfo decode_node_info(std::string_view bytes) { return base::decode<EncodedNodeInfo>(bytes); }

core::FabricChoice choose_fabric(Nodes nodes, Rank me) {
  const Ranks forcing =
      ranks_where(nodes, [](const NodeInfo& node) { return !node.forced.empty(); });
  core::FabricChoice choice =
      forcing.empty() ? automatic_choice(nodes) : forced_choice(nodes, forcing);
  if (choice.name == "verbs") choice.network = common_network(nodes);
  choice.neighbours = ranks_where(
      nodes, [&](const NodeInfo& node) { return node.shares_machine_with(info_of(nodes, me)); });
  return choice;
}

core::OpenFabric find_fabric(const core::FabricChoice& choice) {
  if (choice.name == "shm") return fabric::shm::open;
#ifdef FARSIDE_HAVE_VERBS
  if (choice.name == "verbs") {
    return [network = choice.network](fabric::Control& control) {
      return fabric::verbs::open(control, network);
    };
  }
#endif
#ifdef FARSIDE_HAVE_OFI
  if (choice.name == "ofi") return fabric::ofi::open;
#endif
  throw UsageError(fmt::format("this build has no fabric \"{}\"; use one of: {}", choice.name,
                               fmt::join(fabric_names(), ", ")));
}

fabric::verbs::Offer rdma_offer() {
#ifdef FARSIDE_HAVE_VERBS
  return fabric::verbs::offer();
#else
  return {};
#endif
}

}  // namespace farside::runtime

std::vector<std::string_view> farside::fabric_names() {
  return {
      "shm",
#ifdef FARSIDE_HAVE_VERBS
      "verbs",
#endif
#ifdef FARSIDE_HAVE_OFI
      "ofi",
#endif
  };
}
