#include "check/native/memory.hpp"

#include <fmt/core.h>

#include <cstring>

#include "farside/limits.hpp"

namespace farside::checker {
namespace {

using detail::Address;

/// Allocations start here, so that no address is in segment 0.
constexpr Address kFirst = Address{1} << detail::kOffsetBits;

std::size_t index_of(Address address) {
  return (address % Memory::on(1) - kFirst) >> Memory::kSizeBits;
}

std::size_t offset_of(Address address) { return address % Memory::kMaxAllocationBytes; }

}  // namespace

Memory::Memory(Rank nodes, Cuts cuts)
    : windows_(static_cast<std::size_t>(nodes) << detail::kSegmentBits), cuts_(std::move(cuts)) {
  for (std::size_t index = 0; index < windows_.size(); ++index) {
    if (index % (1 << detail::kSegmentBits) != 0) windows_[index] = {index * kFirst, kFirst, 0};
  }
}

Address Memory::reserve(const Allocation& allocation) {
  const auto [entry, is_new] = by_key_.try_emplace(allocation.key, allocations_.size());
  if (entry->second >= kMaxAllocations) return 0;
  if (is_new) {
    allocations_.emplace_back();
    reaches_.emplace_back();
  }
  allocations_[entry->second] = allocation;
  return kFirst + (entry->second << kSizeBits);
}

Address Memory::start_of(std::uint64_t key) const {
  const auto entry = by_key_.find(key);
  if (entry == by_key_.end() || entry->second >= kMaxAllocations) return 0;
  return kFirst + (entry->second << kSizeBits);
}

const Memory::Allocation* Memory::find(Address address, std::size_t size) const {
  if (index_of(address) >= allocations_.size()) return nullptr;
  const Allocation& allocation = allocations_[index_of(address)];
  return offset_of(address) + size <= allocation.bytes ? &allocation : nullptr;
}

void Memory::hold(Address start, Rank holder, const Ranks& hosts) {
  static_assert(limits::kMaxCheckedNodes <= 64);
  Reach& reach = reaches_[index_of(start)];
  if (reach.strangers == 0 && reach.hosts == Reach().hosts) reach.strangers = ~std::uint64_t{0};
  reach.strangers &= ~(std::uint64_t{1} << holder);
  reach.hosts = 0;
  for (const Rank host : hosts) reach.hosts |= std::uint64_t{1} << host;
}

void Memory::let_go(Address start, Rank holder) {
  reaches_[index_of(start)].strangers |= std::uint64_t{1} << holder;
}

bool Memory::is_within_reach(Address address, Rank user) const {
  const Reach& reach = reaches_[index_of(address)];
  return (reach.hosts >> address / on(1) & ~reach.strangers >> user & 1) != 0;
}

void Memory::append(Address address, std::size_t size, const std::byte* data,
                    std::vector<model::Access>& accesses) {
  Recent& recent = recent_[mix(0, address) % recent_.size()];
  if (size == sizeof(Word) && address == recent.word) {
    model::Access& access = accesses.emplace_back();
    access.location = recent.location;
    if (data != nullptr) std::memcpy(&access.value, data, sizeof(Word));
    return;
  }
  append_parts(address, size, data, accesses);
  if (size == sizeof(Word) && accesses.back().size == size) {
    recent = {address, accesses.back().location};
  }
}

void Memory::append_parts(Address address, std::size_t size, const std::byte* data,
                          std::vector<model::Access>& accesses) {
  for (std::size_t done = 0; done < size;) {
    const auto first = static_cast<unsigned>((address + done) % sizeof(Word));
    const Address word = address + done - first;
    const auto end = first + static_cast<unsigned>(piece_size(first, size - done));
    Cells& cells = cells_of(word);
    cut(word, cells, first);
    cut(word, cells, end);

    for (unsigned start = first; start < end;) {
      const unsigned later_cuts = (cells.cuts | 0x100U) >> (start + 1);
      const auto bytes = static_cast<std::uint8_t>(std::countr_zero(later_cuts) + 1);
      if (cells.starts[start] == model::kNone) {
        cells.starts[start] = static_cast<model::Location>(addresses_.size());
        cells.used |= static_cast<std::uint8_t>(((1U << bytes) - 1) << start);
        addresses_.push_back(word + start);
      }
      model::Access& access = accesses.emplace_back(model::Access{
          cells.starts[start], 0, static_cast<std::uint32_t>(done), bytes, start != first});
      if (data != nullptr) std::memcpy(&access.value, data + done, bytes);
      start += bytes;
      done += bytes;
    }
  }
}

Memory::Cells& Memory::cells_of(Address word) {
  const auto [entry, is_new] = words_.try_emplace(word);
  Cells& cells = entry->second;
  if (is_new) {
    cells.starts.fill(model::kNone);
    if (const auto known = cuts_.find(hash_of(word)); known != cuts_.end())
      cells.cuts |= known->second;
  }
  return cells;
}

void Memory::cut(Address word, Cells& cells, unsigned byte) {
  const unsigned bit = 1U << byte;
  if (byte == sizeof(Word) || (cells.cuts & bit) != 0) return;
  cells.cuts |= static_cast<std::uint8_t>(bit);
  cuts_[hash_of(word)] |= cells.cuts;
  must_restart_ = must_restart_ || (cells.used & bit) != 0;
}

std::uint32_t Memory::hash_of(Address word) const {
  const std::uint64_t key = allocations_[index_of(word)].key;
  return static_cast<std::uint32_t>(mix(mix(key, word / on(1)), offset_of(word)));
}

std::string Memory::describe(Address address) const {
  const Allocation& allocation = allocations_.at(index_of(address));
  const std::size_t offset = offset_of(address);
  std::string text = allocation.name;
  if (allocation.is_fact) return text;
  if (text.empty()) text = fmt::format("the buffer of line {}", allocation.where.line());
  if (allocation.bytes > allocation.element_size) {
    text += fmt::format("[{}]", offset / allocation.element_size);
  }
  if (offset % allocation.element_size != 0)
    text += fmt::format("+{}", offset % allocation.element_size);
  return fmt::format("{} on rank {}", text, address / on(1));
}

}  // namespace farside::checker
