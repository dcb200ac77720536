#include "objects/memory/heap/arenas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace farside::heaps {
namespace {

Ranks hosts_of(const Object& heap, const HeapOptions& options) {
  Ranks preferred;
  for (const Rank user : options.topology ? heap.participants() : Ranks()) {
    std::ranges::copy(options.topology->preferred(user), std::back_inserter(preferred));
  }
  return placement::choose_hosts(heap, options.hosts, preferred);
}

Ranks near_hosts(Rank rank, const Ranks& hosts, const HeapOptions& options) {
  if (options.topology) return options.topology->preferred(rank);
  return std::ranges::binary_search(hosts, rank) ? Ranks{rank} : hosts;
}

/// The list starts after `rank`, so that nodes do not all spill to the same host.
Ranks far_hosts(Rank rank, const Ranks& hosts, const Ranks& near) {
  Ranks far;
  std::ranges::set_difference(hosts, near, std::back_inserter(far));
  std::ranges::rotate(far, std::ranges::upper_bound(far, rank));
  return far;
}

Word tag_of(Word pointer) { return (pointer & detail::kTagMask) >> detail::kTagShift; }

}  // namespace

Arenas::Arenas(const Object& heap, const HeapOptions& options, Where where)
    : heap_(heap),
      node_(heap.node()),
      hosts_(hosts_of(heap, options)),
      near_(near_hosts(node_.rank(), hosts_, options)),
      far_(far_hosts(node_.rank(), hosts_, near_)),
      memory_(heap, granules_for(options.bytes_per_host), hosts_, where),
      threads_(node_) {}

std::weak_ptr<void> Arenas::lifetime() {
  std::shared_ptr<void>& token = threads_.mine().lifetime;
  if (!token) token = std::make_shared<char>();
  return token;
}

Arena& Arenas::on(Rank host) {
  std::vector<std::unique_ptr<Arena>>& arenas = threads_.mine().arenas;
  if (arenas.empty()) arenas.resize(static_cast<std::size_t>(node_.size()));
  std::unique_ptr<Arena>& arena = arenas[static_cast<std::size_t>(host)];
  if (!arena) arena = std::make_unique<Arena>(memory_, host);
  return *arena;
}

Remote<std::byte> Arenas::allocate_anywhere(std::size_t bytes, const void* value) {
  const int thread = node_.thread_index() * node_.size() + node_.rank();
  const std::size_t turn = static_cast<std::size_t>(thread) + threads_.mine().turn++;
  std::size_t failed = 0;
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    const Rank host = i < near_.size() ? near_[(turn + i) % near_.size()] : far_[i - near_.size()];
    try {
      if (const Remote<std::byte> block = on(host).allocate(bytes, value)) return block;
    } catch (const PeerError& error) {
      if (error.rank() != host || host == node_.rank() || ++failed == hosts_.size()) throw;
    }
  }
  return {};
}

Arenas::Target Arenas::target_of(Word pointer, std::string_view action) {
  if (pointer == 0) refuse(pointer, action, "it is null");
  const Rank host = Remote<Granule>::unpack(pointer).rank();
  const Word offset = memory_.blocks.is_host(host)
                          ? (pointer & ~detail::kTagMask) - memory_.blocks.on(host).pack()
                          : ~Word{0};
  if (offset >= bytes_per_host()) refuse(pointer, action, "it points outside this heap");
  if (offset % sizeof(Granule) != 0) refuse(pointer, action, "it is marked, or inside a block");
  return {on(host), {.start = offset / sizeof(Granule), .tag = tag_of(pointer)}};
}

void Arenas::refuse(Word pointer, std::string_view action, BlockState state) const {
  if (state.granules == 0) {
    refuse(pointer, action, "no block starts there: it is already freed, or inside a block");
  }
  refuse(pointer, action,
         state.tag == tag_of(pointer) ? "its block is already retired or freed, and still guarded"
                                      : "its block is already freed, and a newer one starts there");
}

void Arenas::refuse(Word pointer, std::string_view action, std::string_view cause) const {
  throw UsageError(
      fmt::format("\"{}\" cannot {} the pointer {:#x}: {}", heap_.name(), action, pointer, cause));
}

}  // namespace farside::heaps
