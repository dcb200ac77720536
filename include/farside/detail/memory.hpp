#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "farside/detail/access.hpp"
#include "farside/node.hpp"

namespace farside::detail {

/// An array's element type and length, with the type erased.
struct Shape {
  const std::type_info* type;
  std::size_t element_size;
  std::size_t alignment;
  std::size_t count;
};

template <class T>
Shape shape_of(std::size_t count) {
  return {&typeid(T), sizeof(T), alignof(T), count};
}

/// The element type's name and size.
std::string describe(const Shape& shape);

/// The untyped part of a `Region`.
class NamedMemory {
 public:
  NamedMemory(Node& node, std::string_view name, Shape shape, Peers participants, Peers hosts,
              bool relaxed_ordering, bool on_demand, Where where);
  NamedMemory(const NamedMemory&) = delete;
  NamedMemory& operator=(const NamedMemory&) = delete;
  ~NamedMemory();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t count() const { return count_; }

  [[nodiscard]] bool is_host(Rank rank) const {
    const auto index = static_cast<std::size_t>(rank);
    return index < starts_.size() && starts_[index] != 0;
  }

  // These return the start of a node's elements, after checking that `count` exist from `first`.

  [[nodiscard]] Address remote(Rank rank, std::size_t first, std::size_t count) const {
    if (!is_host(rank) || first > count_ || count > count_ - first) [[unlikely]] {
      refuse(rank, first);
    }
    return starts_[static_cast<std::size_t>(rank)];
  }

  /// The same for one element. Programs call it in their loops, where the compiler cannot hoist it
  /// past an operation, so it takes a single load for the ranks that one machine usually has.
  [[nodiscard, gnu::always_inline]] Address remote(Rank rank, std::size_t index) const {
    const auto low = static_cast<unsigned>(rank);
    if (low < low_starts_.size() && low_starts_[low] != 0 && (index == 0 || index < count_))
        [[likely]] {
      return low_starts_[low];
    }
    return remote_slowly(rank, index);
  }

  [[nodiscard]] Place local(std::size_t first, std::size_t count) const {
    if (local_.address == nullptr || first > count_ || count > count_ - first) [[unlikely]] {
      refuse(rank_, first);
    }
    return local_;
  }

 private:
  [[nodiscard]] Address remote_slowly(Rank rank, std::size_t index) const;
  [[noreturn]] void refuse(Rank rank, std::size_t index) const;

  std::vector<Address> starts_;  ///< By rank; 0 for a node that hosts nothing.
  Place local_;
  std::size_t count_;
  Rank rank_;
  std::string name_;
  std::unique_ptr<core::Ownership> ownership_;
  std::array<Address, 32> low_starts_ = {};  ///< The first of `starts_`, unless `count_` is 0.
};

/// The untyped part of a `Buffer`.
class PrivateMemory {
 public:
  PrivateMemory(Node& node, Shape shape, Where where);
  PrivateMemory(Node& node, std::span<std::byte> existing, Where where);
  PrivateMemory(PrivateMemory&& other) noexcept;
  PrivateMemory& operator=(PrivateMemory&& other) noexcept;
  ~PrivateMemory();

  [[nodiscard]] Place place() const { return place_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  Place place_;
  std::size_t bytes_ = 0;
  std::unique_ptr<core::Ownership> ownership_;
};

}  // namespace farside::detail
