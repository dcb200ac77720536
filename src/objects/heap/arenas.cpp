#include "objects/heap/arenas.hpp"

#include <fmt/format.h>

#include <set>

#include "farside/objects/detail/roles.hpp"
#include "objects/bitmap.hpp"

namespace farside::heaps {
namespace {

/// Those that the topology has any participant prefer.
std::set<Rank> preferred_hosts(const Object& heap, const Topology& topology) {
  if (topology.size() != heap.node().size()) {
    throw UsageError(fmt::format("the topology of \"{}\" is for {} nodes, but the job has {}",
                                 heap.name(), topology.size(), heap.node().size()));
  }
  std::set<Rank> hosts;
  for (const Rank user : heap.participants()) {
    hosts.insert(topology.preferred(user).begin(), topology.preferred(user).end());
  }
  return hosts;
}

Ranks choose_hosts(const Object& heap, const HeapOptions& options) {
  std::set<Rank> hosts(options.hosts.begin(), options.hosts.end());
  if (options.topology) {
    const std::set<Rank> preferred = preferred_hosts(heap, *options.topology);
    if (hosts.empty()) hosts = preferred;
    if (!std::ranges::includes(hosts, preferred)) {
      throw UsageError(fmt::format("the topology of \"{}\" prefers ranks {}, but its hosts are {}",
                                   heap.name(), fmt::join(preferred, ", "),
                                   fmt::join(hosts, ", ")));
    }
  }
  for (const Rank host : hosts) detail::participant(heap, "host", host);
  return hosts.empty() ? heap.participants() : Ranks(hosts.begin(), hosts.end());
}

Ranks near_hosts(Rank rank, const Ranks& hosts, const HeapOptions& options) {
  if (options.topology) return options.topology->preferred(rank);
  return std::ranges::binary_search(hosts, rank) ? Ranks{rank} : hosts;
}

/// Starting after `rank`, so that nodes do not all spill to the same host.
Ranks far_hosts(Rank rank, const Ranks& hosts, const Ranks& near) {
  Ranks far;
  std::ranges::set_difference(hosts, near, std::back_inserter(far));
  std::ranges::rotate(far, std::ranges::upper_bound(far, rank));
  return far;
}

}  // namespace

Arenas::Arenas(const Object& heap, const HeapOptions& options, Where where)
    : heap_(heap),
      node_(heap.node()),
      hosts_(choose_hosts(heap, options)),
      near_(near_hosts(node_.rank(), hosts_, options)),
      far_(far_hosts(node_.rank(), hosts_, near_)),
      blocks_(heap, "blocks", granules_for(options.bytes_per_host), {.hosts = hosts_}, where),
      states_(heap, "states", blocks_.size(), {.hosts = hosts_}, where),
      taken_(heap, "taken", bitmap::words_for(blocks_.size()), {.hosts = hosts_}, where),
      seats_(node_) {}

void Arenas::check_host(Rank rank) const {
  if (blocks_.is_host(rank)) return;
  throw UsageError(fmt::format("rank {} is no host of \"{}\"; choose from {}", rank, heap_.name(),
                               fmt::join(hosts_, ", ")));
}

Remote<std::byte> Arenas::allocate_on(Rank host, std::size_t bytes, const void* value) {
  const std::size_t count = granules_for(bytes);
  const FreeMap map = map_of(host);
  std::size_t& cursor = seat().cursors[static_cast<std::size_t>(host)];
  const std::optional<std::size_t> start = map.take(count, cursor);
  if (!start) return {};
  cursor = (*start + count - 1) / bitmap::kWordBits;
  const auto block = blocks_.span_on(host).subspan(*start, count).bytes().subspan(0, bytes);
  fill(block, value);
  Block(node_, states_.on(host, *start), map, *start).open(count);  // so the puts have landed
  return block.start();
}

Remote<std::byte> Arenas::allocate_anywhere(std::size_t bytes, const void* value) {
  const std::size_t turn = seat().turn++;
  std::size_t failed = 0;
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    const Rank host = i < near_.size() ? near_[(turn + i) % near_.size()] : far_[i - near_.size()];
    try {
      if (const Remote<std::byte> block = allocate_on(host, bytes, value)) return block;
    } catch (const PeerError& error) {
      if (error.rank() != host || host == node_.rank() || ++failed == hosts_.size()) throw;
    }
  }
  return {};
}

void Arenas::fill(RemoteSpan<std::byte> block, const void* value) {
  static constexpr std::array<std::byte, 8192> kZeroes = {};
  for (std::size_t done = 0; done < block.size(); done += kZeroes.size()) {
    const std::size_t size = std::min(kZeroes.size(), block.size() - done);
    const std::byte* from =
        value != nullptr ? static_cast<const std::byte*>(value) + done : kZeroes.data();
    node_.put(block.subspan(done, size), std::span(from, size));
  }
}

Block Arenas::block_at(Word pointer, std::string_view action) {
  if (pointer == 0) refuse(pointer, action, "it is null");
  const Rank host = Remote<Granule>::unpack(pointer).rank();
  const Word offset = blocks_.is_host(host) ? pointer - blocks_.on(host).pack() : ~Word{0};
  if (offset >= bytes_per_host()) refuse(pointer, action, "it points outside this heap");
  if (offset % sizeof(Granule) != 0) refuse(pointer, action, "it is marked, or inside a block");
  const std::size_t start = offset / sizeof(Granule);
  return {node_, states_.on(host, start), map_of(host), start};
}

void Arenas::refuse(Word pointer, std::string_view action, BlockState state) const {
  refuse(pointer, action,
         state.retired != 0 ? "its block is already retired"
                            : "no block starts there: it is already freed, or inside a block");
}

void Arenas::refuse(Word pointer, std::string_view action, std::string_view cause) const {
  throw UsageError(
      fmt::format("\"{}\" cannot {} the pointer {:#x}: {}", heap_.name(), action, pointer, cause));
}

FreeMap Arenas::map_of(Rank host) {
  return {node_, taken_.span_on(host), blocks_.size(), seat().discard.value().local()};
}

/// Threads start on different cache lines of a map, but all in its first sixteenth, which leaves
/// the rest in one piece.
Arenas::Seat& Arenas::seat() {
  constexpr std::size_t kLineWords = 8;
  Seat& seat = seats_.mine();
  if (!seat.discard) {
    const int thread = node_.thread_index() * node_.size() + node_.rank();
    seat.turn = static_cast<std::size_t>(thread);
    seat.cursors.assign(static_cast<std::size_t>(node_.size()),
                        seat.turn * kLineWords % (taken_.size() / 16 + 1));
    seat.discard.emplace(node_);
  }
  return seat;
}

}  // namespace farside::heaps
