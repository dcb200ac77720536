#include "farside/objects/topology.hpp"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>

#include "farside/error.hpp"

namespace farside {
namespace {

void check_size(std::ptrdiff_t size) {
  if (size >= 1 && size <= Topology::kMaxSize) return;
  throw UsageError(fmt::format("a topology has 1 to {} nodes, not {}", Topology::kMaxSize, size));
}

void check_rank(Rank rank, Rank size) {
  if (rank >= 0 && rank < size) return;
  throw RangeError(fmt::format("rank {} is not in a topology of {} nodes", rank, size));
}

/// Sorts `ranks`, which errors call `what`.
void make_set(Ranks& ranks, Rank size, std::string_view what) {
  if (ranks.empty()) throw UsageError(fmt::format("{} is empty", what));
  std::ranges::sort(ranks);
  for (const Rank rank : {ranks.front(), ranks.back()}) {
    if (rank >= 0 && rank < size) continue;
    throw RangeError(fmt::format("{} has rank {}, but there are {} nodes", what, rank, size));
  }
  if (const auto twice = std::ranges::adjacent_find(ranks); twice != ranks.end()) {
    throw UsageError(fmt::format("{} has rank {} twice", what, *twice));
  }
}

Ranks everyone(Rank size) {
  check_size(size);
  Ranks ranks(static_cast<std::size_t>(size));
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

/// The offset on a ring of `length` of the `i`th nearest position: +1, -1, +2, -2, ... and last 0.
int ring_step(int i, int length) {
  if (i == length - 1) return 0;
  return i % 2 == 0 ? i / 2 + 1 : length - (i / 2 + 1);
}

std::vector<Ranks> assign_peers(Rank size, int k, Ranks hosts) {
  check_size(size);
  make_set(hosts, size, "a topology's list of hosts");
  const int length = static_cast<int>(hosts.size());
  if (k < 1 || k > length) {
    throw UsageError(fmt::format("a node can prefer 1 to {0} of {0} hosts, not {1}", length, k));
  }
  std::vector<Ranks> preferred(static_cast<std::size_t>(size), Ranks(static_cast<std::size_t>(k)));
  int assigned = 0;
  for (Rank user = 0; user < size; ++user) {
    const auto found = std::ranges::lower_bound(hosts, user);
    const bool is_host = found != hosts.end() && *found == user;
    const int position = static_cast<int>(found - hosts.begin());
    for (int i = 0; Rank & peer : preferred[static_cast<std::size_t>(user)]) {
      const int place = is_host ? position + ring_step(i++, length) : assigned++;
      peer = hosts[static_cast<std::size_t>(place % length)];
    }
  }
  return preferred;
}

}  // namespace

Topology::Topology(Rank size, int k) : Topology(size, k, everyone(size)) {}

Topology::Topology(Rank size, int k, Ranks hosts)
    : Topology(assign_peers(size, k, std::move(hosts))) {}

Topology::Topology(std::vector<Ranks> preferred) : preferred_(std::move(preferred)) {
  check_size(std::ssize(preferred_));
  for (Rank user = 0; Ranks & peers : preferred_) {
    make_set(peers, size(), fmt::format("node {}'s list of preferred peers", user++));
  }
}

const Ranks& Topology::preferred(Rank user) const {
  check_rank(user, size());
  return preferred_[static_cast<std::size_t>(user)];
}

bool Topology::prefers(Rank from, Rank to) const {
  check_rank(to, size());
  return std::ranges::binary_search(preferred(from), to);
}

Rank Topology::place(Rank user, Word hash) const {
  const Ranks& peers = preferred(user);
  return peers[hash % peers.size()];
}

Ranks Topology::hosts() const {
  std::set<Rank> hosts;
  for (const Ranks& peers : preferred_) hosts.insert(peers.begin(), peers.end());
  return {hosts.begin(), hosts.end()};
}

std::string Topology::signature() const {
  Word hash = 0;
  for (const Ranks& peers : preferred_) {
    hash = XXH3_64bits_withSeed(peers.data(), peers.size() * sizeof(Rank), hash);
  }
  return fmt::format("{}#{:016x}", size(), hash);
}

}  // namespace farside
