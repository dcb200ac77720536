#pragma once

#include <bit>
#include <concepts>

#include "farside/detail/access.hpp"
#include "farside/types.hpp"

namespace farside {

/// One element of any node's network memory, as the NIC sees it. The default is null.
///
/// It is one word that means the same on every node, so it can be stored in network memory and used
/// by any participant that holds its region. Once a node has destroyed the region, an operation on
/// it there throws RangeError, until the host reuses the address after about a million more
/// regions, or 16 TiB. The checker catches a stale `Remote` even then.
template <class T>
class Remote {
 public:
  Remote() = default;

  /// The node that hosts the element; 0 for null.
  [[nodiscard]] Rank rank() const { return static_cast<Rank>(address_ >> detail::kRankShift); }

  /// Null packs to 0.
  [[nodiscard]] Word pack() const { return address_; }
  [[nodiscard]] static Remote unpack(Word packed) { return std::bit_cast<Remote>(packed); }

  /// A member of the element: `slot.member(&Slot::version)`.
  template <class M, std::same_as<T> Owner>
  [[nodiscard]] Remote<M> member(M Owner::*field) const {
    return Remote<M>::unpack(*this ? address_ + detail::offset_of(field) : 0);
  }

  explicit operator bool() const { return address_ != 0; }
  friend bool operator==(const Remote&, const Remote&) = default;

 private:
  detail::Address address_ = 0;
};

/// Consecutive elements of one node's network memory. Indices and ranges are checked.
template <class T>
class RemoteSpan {
 public:
  RemoteSpan() = default;
  /// `size` elements from `first`. An operation that leaves the region throws RangeError.
  explicit RemoteSpan(Remote<T> first, std::size_t size = 1) : first_(first), size_(size) {
    detail::check_range(0, size, (std::size_t{1} << detail::kTagShift) / sizeof(T));
  }

  [[nodiscard]] Rank rank() const { return first_.rank(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t size_bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// Where the span starts, even if it is empty.
  [[nodiscard]] Remote<T> start() const { return first_; }

  [[nodiscard]] Remote<T> operator[](std::size_t index) const { return subspan(index, 1).first_; }

  [[nodiscard]] RemoteSpan subspan(std::size_t first, std::size_t count) const {
    detail::check_range(first, count, size_);
    return RemoteSpan(Remote<T>::unpack(first_.pack() + first * sizeof(T)), count);
  }

  /// The same memory as elements of another type. Its size and alignment must fit.
  template <Plain U>
  [[nodiscard]] RemoteSpan<U> as() const {
    const std::size_t count = detail::count_as<U>(first_.pack(), size_bytes());
    return RemoteSpan<U>(Remote<U>::unpack(first_.pack()), count);
  }

  [[nodiscard]] RemoteSpan<std::byte> bytes() const { return as<std::byte>(); }

 private:
  Remote<T> first_;
  std::size_t size_ = 0;
};

}  // namespace farside
