#pragma once

#include <concepts>
#include <string_view>

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside {

namespace detail {
template <Plain T, bool FitsWord = sizeof(T) <= sizeof(Word)>
class ScElements;
}  // namespace detail

/// An element of an ScRegion: `{host, index}`.
struct ScLocation {
  Rank host = 0;
  std::size_t index = 0;
};

/// Sequentially consistent memory: `count` zeroed elements on every host. All calls, by any threads
/// and on any ScRegions, take effect in one order that keeps each thread's own.
///
/// If T fits a word, an element costs and fails as an Atomic does, and an `await` may use `read`
/// and `compare_swap`. A longer one acts as a Versioned, and every call but `read` is an update.
template <Plain T>
class ScRegion {
 public:
  ScRegion(Node& node, std::string_view name, std::size_t count = 1,
           const RegionOptions& options = {}, Where where = Where::current());

  /// Elements on each host.
  [[nodiscard]] std::size_t size() const { return count_; }

  [[nodiscard]] T read(ScLocation at, Where where = Where::current()) const;
  void write(ScLocation at, const T& value, Where where = Where::current());

  // These return the old value.

  T exchange(ScLocation at, const T& value, Where where = Where::current());

  /// Swaps if the element has the bytes of `expected`, padding aside. If equal values of T can
  /// differ in their bytes, it also swaps if `==` holds. A compiler that cannot clear padding, such
  /// as clang 16, needs that `==` for a T that may have some; without it this throws UsageError.
  T compare_swap(ScLocation at, const T& expected, const T& desired,
                 Where where = Where::current());

  /// Wraps around, for a signed T too.
  T fetch_add(ScLocation at, T n, Where where = Where::current())
    requires(std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(Word));

 private:
  Object object_;
  detail::ScElements<T> elements_;
  std::size_t count_;
};

}  // namespace farside

#include "farside/objects/detail/sc_region.hpp"
