#include "runtime/fabric_choice.hpp"

#include <fmt/core.h>

#include <algorithm>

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

Ranks unable_to_use(Cards cards, std::string_view fabric) {
  return ranks_where(
      cards, [&](const Card& card) { return std::ranges::count(card.usable, fabric) == 0; });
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
  const Ranks without_rdma = unable_to_use(cards, "verbs");
  if (without_rdma.empty()) return {"verbs", "the job spans hosts, and all have an RDMA device"};
  const std::string reason = fmt::format("the job spans hosts, with no usable RDMA device at {}",
                                         base::format_ranks(without_rdma));
  const Ranks without_ofi = unable_to_use(cards, "ofi");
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
  choice.neighbours = ranks_where(
      cards, [&](const Card& card) { return card.shares_host_with(card_of(cards, me)); });
  return choice;
}

}  // namespace farside::runtime
