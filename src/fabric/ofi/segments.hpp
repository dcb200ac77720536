#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "base/sleepers.hpp"
#include "base/system.hpp"
#include "fabric/endpoint.hpp"

namespace farside::fabric::ofi {

/// The memory that peers may reach. It stays mapped for as long as the table lives.
class Segments {
 public:
  /// Returns the new segment's number.
  std::uint16_t add(std::size_t size) {
    mappings_.emplace_back(size);
    return static_cast<std::uint16_t>(mappings_.size() - 1);
  }

  /// Null unless the whole range lies in that segment.
  [[nodiscard]] std::byte* find(std::size_t segment, std::uint64_t offset, std::size_t size) const {
    if (segment >= mappings_.size()) return nullptr;
    const base::Mapping& mapping = mappings_[segment];
    const bool inside = offset <= mapping.size() && size <= mapping.size() - offset;
    return inside ? mapping.data() + offset : nullptr;
  }

  /// The threads that a write to a segment wakes.
  [[nodiscard]] detail::Sleepers& sleepers() const { return *sleepers_; }
  void set_sleepers(detail::Sleepers& sleepers) { sleepers_ = &sleepers; }

 private:
  std::deque<base::Mapping> mappings_;
  detail::Sleepers* sleepers_ = &base::no_sleepers();
};

/// Every atomic on this fabric, the owner's too, is one of the CPU's. Returns the old value.
inline Word apply(Atomic operation, std::byte* at) {
  Word* word = reinterpret_cast<Word*>(at);
  if (operation.kind == Atomic::Kind::kFetchAdd) {
    return __atomic_fetch_add(word, operation.operand, __ATOMIC_SEQ_CST);
  }
  __atomic_compare_exchange_n(word, &operation.operand, operation.desired, false, __ATOMIC_SEQ_CST,
                              __ATOMIC_SEQ_CST);
  return operation.operand;
}

}  // namespace farside::fabric::ofi
