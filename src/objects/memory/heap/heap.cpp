#include "farside/objects/heap.hpp"

#include <fmt/format.h>

#include "farside/objects/detail/arguments.hpp"
#include "objects/memory/heap/arenas.hpp"

namespace farside {
namespace {

/// Also checks the options. The kind omits the hosts, since the heap's regions compare those.
std::string heap_kind(const Node& node, std::string_view name, const HeapOptions& options) {
  detail::check_option(name, "bytes_per_host", options.bytes_per_host, 1, Heap::kMaxBytesPerHost);
  placement::check_topology(node, name, options.topology);
  return fmt::format("Heap(bytes_per_host={}, topology={})", options.bytes_per_host,
                     options.topology ? options.topology->signature() : "none");
}

}  // namespace

Heap::Heap(Node& node, std::string_view name, const HeapOptions& options, Where where)
    : object_(node, name, heap_kind(node, name, options), options.participants, where),
      arenas_(std::make_unique<heaps::Arenas>(object_, options, where)) {}

Heap::~Heap() = default;

Word Heap::allocate_block(std::optional<Rank> host, std::size_t count, std::size_t element_bytes,
                          const void* value, Where where) {
  const Call call(object_, "allocate", where, {count, element_bytes});
  if (host) placement::index_of_host(object_, hosts(), *host);
  if (count == 0) {
    throw UsageError(fmt::format("\"{}\" cannot allocate an array of 0 elements", object_.name()));
  }
  if (count > arenas_->bytes_per_host() / element_bytes) {
    throw HeapFullError(
        fmt::format("{} x {} bytes can never fit in \"{}\", whose bytes_per_host is {}", count,
                    element_bytes, object_.name(), arenas_->bytes_per_host()));
  }
  const std::size_t bytes = count * element_bytes;
  const Remote<std::byte> block =
      host ? arenas_->on(*host).allocate(bytes, value) : arenas_->allocate_anywhere(bytes, value);
  if (block) return call.returns(block.pack());
  throw HeapFullError(fmt::format(
      "\"{}\" is full: {} room for {} bytes in a row; free some, or raise bytes_per_host",
      object_.name(), host ? fmt::format("rank {} has no", *host) : "no host has", bytes));
}

void Heap::retire_block(const char* method, Word pointer, std::size_t likely_bytes, Where where) {
  const Call call(object_, method, where, {pointer});
  const auto [arena, block] = arenas_->target_of(pointer, method);
  const heaps::BlockState found = arena.retire(block, heaps::granules_for(likely_bytes));
  if (!found.is_live(block)) arenas_->refuse(pointer, method, found);
}

Word Heap::swap_link(Remote<Word> link, Word expected, Word desired, Where where) {
  const Call call(object_, "compare_swap", where, {link.pack(), expected, desired});
  Node& node = object_.node();
  const Word found = node.compare_swap(link, expected, desired, where);
  // Or a reader that has seen this thread's next step may still get the link's old value.
  if (found == expected) node.global_fence(link.rank());
  return call.returns(found);
}

std::size_t Heap::free_bytes(Rank host, Where where) {
  const Call call(object_, "free_bytes", where, {static_cast<Word>(host)});
  placement::index_of_host(object_, hosts(), host);
  return call.returns(arenas_->on(host).free_granules() * kGranuleBytes);
}

const Ranks& Heap::hosts() const { return arenas_->hosts(); }

}  // namespace farside
