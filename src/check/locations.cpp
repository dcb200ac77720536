#include "check/locations.hpp"

#include <cstring>

#include "check/guest/interface.hpp"
#include "check/hash.hpp"
#include "x86/memory.hpp"

namespace farside::checker {
namespace {

using detail::Address;

/// Allocations start here, so that none is at a null address.
constexpr Address kFirst = Locations::kMaxAllocationBytes;

/// The value of a `Fact::kCut` is 8 times a word's place, from 1, plus the byte that starts a
/// location. Place 0 stands for every word of the allocation, once this many cuts have been made.
constexpr std::ptrdiff_t kMostSingleCuts = 24;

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
  bool is_void = false;
  for (std::size_t done = 0; done < size;) {
    const auto first = static_cast<unsigned>((address + done) % sizeof(Word));
    const Address word = address + done - first;
    const auto end = first + static_cast<unsigned>(x86::piece_size(first, size - done));
    Cells& cells = cells_of(word);
    is_void |= cut(word, cells, first);
    is_void |= cut(word, cells, end);

    for (unsigned start = first; start < end;) {
      const unsigned later_cuts = (cells.cuts | 0x100U) >> (start + 1);
      const auto bytes = static_cast<std::uint8_t>(std::countr_zero(later_cuts) + 1);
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
  if (is_void) throw Restart{true};
}

Locations::Cells& Locations::cells_of(Address word) {
  const auto [entry, is_new] = words_.try_emplace(word);
  Cells& cells = entry->second;
  if (!is_new) return cells;
  cells.starts.fill(model::kNone);
  if (facts_.lower_bound({Fact::kCut}) == facts_.lower_bound({Fact::kRacy})) return cells;
  const Fact mine = fact_about(word);
  for (const Word place : {Word{0}, mine.value}) {
    for (unsigned byte = 1; byte < sizeof(Word); ++byte) {
      if (facts_.contains({Fact::kCut, mine.key, place + byte})) cells.cuts |= 1 << byte;
    }
  }
  return cells;
}

/// True if it splits a location that is in use.
bool Locations::cut(Address word, Cells& cells, unsigned byte) {
  if (byte == sizeof(Word) || (cells.cuts >> byte & 1) != 0) return false;
  cells.cuts |= 1 << byte;
  const bool is_used = (cells.used >> byte & 1) != 0;
  Fact fact = fact_about(word);
  if (is_used && std::ranges::distance(about(facts_, Fact::kCut, fact.key)) >= kMostSingleCuts) {
    facts_.insert({Fact::kCut, fact.key, byte});
  }
  fact.value += byte;
  facts_.insert(fact);
  return is_used;
}

/// Ordinary memory counts as one allocation for each page.
Fact Locations::fact_about(Address word) const {
  const Allocation* allocation = find(word);
  const Word name = allocation == nullptr ? name_of_(word) : 0;
  const Word key = allocation == nullptr ? name / x86::Memory::kPageBytes : allocation->key;
  const Word offset = allocation == nullptr ? name % x86::Memory::kPageBytes : offset_of(word);
  return {Fact::kCut, shorten(mix(key, rank_of(word))), offset + sizeof(Word)};
}

}  // namespace farside::checker
