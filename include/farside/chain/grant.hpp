#pragma once

// How a chain is given access to memory.

#include <cstddef>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "farside/chain/shared_memory.hpp"
#include "farside/error.hpp"
#include "farside/types.hpp"

namespace farside {
template <class T>
class Region;
}

namespace farside::chain {

/// Binds a memory that a chain declares by name to real bytes, which start at a multiple of 8.
/// Constant bytes serve only for a read-only memory.
class Grant {
 public:
  /// `owner` keeps the bytes alive. With no owner they are borrowed, which only a Runner accepts.
  template <class T, std::size_t N>
    requires Plain<std::remove_const_t<T>>
  Grant(std::string memory, std::span<T, N> elements, std::shared_ptr<const void> owner = nullptr)
      : memory_(std::move(memory)),
        bytes_(std::as_bytes(elements)),
        is_writable_(!std::is_const_v<T>),
        owner_(std::move(owner)) {}

  /// The elements of a vector or an array, which must keep its size.
  template <std::ranges::contiguous_range Elements>
  Grant(std::string memory, const std::shared_ptr<Elements>& elements)
      : Grant(std::move(memory), std::span(present(elements)), elements) {}

  /// This node's elements of a region that it hosts.
  template <class T>
  Grant(std::string memory, const std::shared_ptr<Region<T>>& region)
      : Grant(std::move(memory), present(region).local_span().view(), region) {}

  Grant(std::string memory, const SharedMemory& shared)
      : Grant(std::move(memory), shared.bytes(), std::make_shared<SharedMemory>(shared)) {}

  [[nodiscard]] const std::string& memory() const { return memory_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }
  [[nodiscard]] bool is_borrowed() const { return owner_ == nullptr; }

 private:
  template <class T>
  static T& present(const std::shared_ptr<T>& owner) {
    if (owner == nullptr) throw UsageError("a grant was made from a null pointer");
    return *owner;
  }

  std::string memory_;
  std::span<const std::byte> bytes_;
  bool is_writable_;
  std::shared_ptr<const void> owner_;
};

/// One for each memory of a chain, in any order.
using Grants = std::vector<Grant>;

}  // namespace farside::chain
