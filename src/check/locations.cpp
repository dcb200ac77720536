#include "check/locations.hpp"

#include <cstring>

#include "check/guest/interface.hpp"
#include "x86/memory.hpp"

namespace farside::checker {
namespace {

using detail::Address;

/// Allocations start here, so that none is at a null address.
constexpr Address kFirst = Locations::kMaxAllocationBytes;

/// The value of a `Discovery::kSplit` is 8 times the word's index, counted from 1, plus the byte at
/// which a location starts. Once an allocation has this many splits, index 0 splits all its words
/// alike.
constexpr std::ptrdiff_t kMostSingleSplits = 24;

}  // namespace

Address Locations::start_of(std::size_t index) { return kFirst + (index << kSizeBits); }

std::size_t Locations::index_of(Address address) { return (address % on(1) - kFirst) >> kSizeBits; }

Address Locations::reserve(const Allocation& allocation) {
  const auto [entry, is_new] = by_key_.try_emplace(allocation.key, allocations_.size());
  if (entry->second >= kMaxAllocations) return 0;
  if (is_new) allocations_.push_back(allocation);
  return start_of(entry->second);
}

const Locations::Allocation* Locations::find(Address address) const {
  if ((address & kOrdinary) != 0 || index_of(address) >= allocations_.size()) return nullptr;
  return &allocations_[index_of(address)];
}

void Locations::append(Address address, std::size_t size, const std::byte* data,
                       std::vector<model::Access>& accesses) {
  bool must_restart = false;
  for (std::size_t done = 0; done < size;) {
    const auto first = static_cast<unsigned>((address + done) % sizeof(Word));
    const Address word = address + done - first;
    const auto end = first + static_cast<unsigned>(x86::piece_size(first, size - done));
    Cells& cells = cells_of(word);
    must_restart |= split(word, cells, first);
    must_restart |= split(word, cells, end);

    for (unsigned start = first; start < end;) {
      const unsigned later_splits = (cells.splits | 0x100U) >> (start + 1);
      const auto bytes = static_cast<std::uint8_t>(std::countr_zero(later_splits) + 1);
      if (cells.starts[start] == model::kNone) {
        cells.starts[start] = static_cast<model::Location>(addresses_.size());
        cells.used |= static_cast<std::uint8_t>(x86::byte_mask(start, bytes));
        addresses_.push_back(word + start);
      }
      model::Access& access = accesses.emplace_back(model::Access{
          cells.starts[start], 0, static_cast<std::uint32_t>(done), bytes, start != first});
      if (data != nullptr) std::memcpy(&access.value, data + done, bytes);
      start += bytes;
      done += bytes;
    }
  }
  if (must_restart) throw Restart{true};
}

Locations::Cells& Locations::cells_of(Address word) {
  const auto [entry, is_new] = words_.try_emplace(word);
  Cells& cells = entry->second;
  if (!is_new) return cells;
  cells.starts.fill(model::kNone);
  if (discoveries_.lower_bound({Discovery::kSplit}) == discoveries_.lower_bound({Discovery::kRacy}))
    return cells;
  const Discovery mine = split_of(word);
  for (const Word place : {Word{0}, mine.value}) {
    for (unsigned byte = 1; byte < sizeof(Word); ++byte) {
      if (discoveries_.contains({Discovery::kSplit, mine.key, place + byte}))
        cells.splits |= 1 << byte;
    }
  }
  return cells;
}

/// Makes a location start at this byte. Returns true if that splits one that is in use.
bool Locations::split(Address word, Cells& cells, unsigned byte) {
  if (byte == sizeof(Word) || (cells.splits >> byte & 1) != 0) return false;
  cells.splits |= 1 << byte;
  const bool is_used = (cells.used >> byte & 1) != 0;
  Discovery discovery = split_of(word);
  if (is_used && std::ranges::distance(about(discoveries_, Discovery::kSplit, discovery.key)) >=
                     kMostSingleSplits) {
    discoveries_.insert({Discovery::kSplit, discovery.key, byte});
  }
  discovery.value += byte;
  discoveries_.insert(discovery);
  return is_used;
}

/// Ordinary memory counts as one allocation for each page.
Discovery Locations::split_of(Address word) const {
  const Allocation* allocation = find(word);
  const Word name = allocation == nullptr ? name_of_(word) : 0;
  const Word key = allocation == nullptr ? name / x86::Memory::kPageBytes : allocation->key;
  const Word offset = allocation == nullptr ? name % x86::Memory::kPageBytes : offset_of(word);
  return {Discovery::kSplit, shorten(mix(key, rank_of(word))), offset + sizeof(Word)};
}

}  // namespace farside::checker
