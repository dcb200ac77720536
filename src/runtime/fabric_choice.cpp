#include "runtime/fabric_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/ranks.hpp"
#include "farside/error.hpp"

namespace farside::runtime {
namespace {

using Cards = std::span<const Card>;

template <class Predicate>
Ranks ranks_where(Cards cards, Predicate holds) {
  Ranks ranks;
  for (std::size_t rank = 0; rank < cards.size(); ++rank) {
    if (holds(cards[rank])) ranks.push_back(static_cast<Rank>(rank));
  }
  return ranks;
}

const Card& card_of(Cards cards, Rank rank) { return cards[static_cast<std::size_t>(rank)]; }

/// The first of rank 0's networks that every node has a port on.
std::optional<std::uint32_t> common_network(Cards cards) {
  for (const std::uint32_t network : cards[0].rdma.networks) {
    const auto is_on_it = [&](const Card& card) {
      return std::ranges::count(card.rdma.networks, network) != 0;
    };
    if (std::ranges::all_of(cards, is_on_it)) return network;
  }
  return std::nullopt;
}

/// Why one thread on each node could not talk to every node over verbs; empty if it could.
std::string objection_to_verbs(Cards cards) {
  const Ranks portless =
      ranks_where(cards, [](const Card& card) { return card.rdma.networks.empty(); });
  if (!portless.empty()) return "no usable RDMA device at " + base::format_ranks(portless);
  if (!common_network(cards)) {
    return "no RDMA network that all are on (`farside doctor` lists each host's)";
  }
  const Ranks short_of_memory =
      ranks_where(cards, [&](const Card& card) { return card.rdma.connections < cards.size(); });
  if (!short_of_memory.empty()) {
    return fmt::format("a memlock limit that is too low for {} RDMA connections at {}",
                       cards.size(), base::format_ranks(short_of_memory));
  }
  std::map<std::string_view, std::size_t> pairs_wanted;  // the nodes of a host share its device
  for (const Card& card : cards) pairs_wanted[card.host_name] += 2 * cards.size();
  const Ranks short_of_pairs = ranks_where(cards, [&](const Card& card) {
    return card.rdma.queue_pairs < pairs_wanted.at(card.host_name);
  });
  if (short_of_pairs.empty()) return {};
  return fmt::format("an RDMA device whose max_qp is too low for {} nodes at {}", cards.size(),
                     base::format_ranks(short_of_pairs));
}

/// The nodes that are not on rank 0's host.
Ranks elsewhere(Cards cards) {
  return ranks_where(cards, [&](const Card& card) { return !card.shares_host_with(cards[0]); });
}

void check_one_host(Cards cards) {
  const Ranks away = elsewhere(cards);
  if (away.empty()) return;
  const std::string& here = cards[0].host_name;
  const std::string& there = card_of(cards, away[0]).host_name;
  throw UsageError(fmt::format(
      "the fabric shm needs all nodes on one host, but rank 0 is on {} and rank {} {}; force no "
      "fabric, or use verbs or ofi",
      here, away[0], here == there ? "has another kernel, namespace or user" : "on " + there));
}

core::FabricChoice forced_choice(Cards cards, const Ranks& forcers) {
  const std::string& fabric = card_of(cards, forcers[0]).forced;
  for (const Rank rank : forcers) {
    if (card_of(cards, rank).forced == fabric) continue;
    throw UsageError(
        fmt::format("the nodes disagree on the fabric: rank {} forces {}, but rank {} forces {}; "
                    "give all the same FARSIDE_FABRIC or JobOptions::fabric, or none",
                    forcers[0], fabric, rank, card_of(cards, rank).forced));
  }
  if (fabric == "shm") check_one_host(cards);
  return {fabric, "forced by " + base::format_ranks(forcers)};
}

core::FabricChoice automatic_choice(Cards cards) {
  if (elsewhere(cards).empty()) return {"shm", "all nodes share a host"};
  const std::string objection = objection_to_verbs(cards);
  if (objection.empty()) return {"verbs", "the job spans hosts, and all are on one RDMA network"};
  const std::string reason = "the job spans hosts, with " + objection;
  const Ranks without_ofi = ranks_where(cards, [](const Card& card) { return !card.has_ofi; });
  if (without_ofi.empty()) return {"ofi", reason};
  throw ResourceError(
      fmt::format("no fabric joins the nodes: {}, and no ofi in the build of {}; install "
                  "libfabric-dev and build Farside again",
                  reason, base::format_ranks(without_ofi)));
}

}  // namespace

core::FabricChoice choose_fabric(Cards cards, Rank me) {
  const Ranks forcers = ranks_where(cards, [](const Card& card) { return !card.forced.empty(); });
  core::FabricChoice choice =
      forcers.empty() ? automatic_choice(cards) : forced_choice(cards, forcers);
  if (choice.name == "verbs") choice.network = common_network(cards);
  choice.neighbours = ranks_where(
      cards, [&](const Card& card) { return card.shares_host_with(card_of(cards, me)); });
  return choice;
}

}  // namespace farside::runtime
