#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "objects/memory/allocator/free_map.hpp"
#include "objects/memory/allocator/holds.hpp"
#include "objects/memory/allocator/recovery.hpp"

namespace farside::allocator {

/// How one thread takes and releases the granules of one host, without the host's CPU.
///
/// A taken granule is either in the object's structure or held by a thread. So the object calls
/// `hold` before it takes an extent out of its structure, and opens a `Scope` around each call in
/// which it holds any. In return `recover` frees all that the dead held.
class Allocator {
 public:
  class Scope;

  Allocator(const Pool& pool, Rank host);

  /// Takes `count` granules in a row, and holds them. It fails, with nothing taken, only if a
  /// search of the whole map finds no such run.
  [[nodiscard]] std::optional<Extent> take(std::size_t count);

  /// For a caller that gathers several runs: looks for them, and then takes each or fails.
  void search(Wanted wanted, const std::function<bool(Extent)>& accept) {
    map_.search(wanted, [&](Extent run, std::span<const Word> /*words*/) { return accept(run); });
  }
  [[nodiscard]] bool take_piece(Extent piece);

  /// Holds these until the next `take` or `hold`, and at most until the scope ends. It may ask
  /// whether they are still in the structure. If not, it returns false, and they must not be taken.
  template <class Predicate>
  [[nodiscard]] bool hold(std::span<const Extent> extents, Predicate are_there) {
    const Part part = extents.size() == 1 ? Part::kWhole : Part::kPiece;
    return std::ranges::all_of(extents, [&](Extent extent) {
      return holds_.announce(extent, part, detail::Predicate(are_there));
    });
  }
  /// The last `hold` outlasts later ones, until the next `take` or `keep`. If it is no longer than
  /// 64 granules and 1/256 of the host's, it outlasts the scope too.
  void keep() { holds_.keep(); }

  /// Others can take them once this thread has passed a global fence.
  void release(std::span<const Extent> extents);
  void release(Extent extent) { release(std::span(&extent, 1)); }

  /// Frees what the `dead` held, which are those of `Pool::dead_on`. False, at no cost, unless more
  /// have died since it last returned true. The thread must hold nothing.
  bool recover(const Ranks& dead, const FindRoots& find_roots);

 private:
  /// A copy of some words of the map, which may be stale. Most runs are found here without a get.
  struct Window {
    static constexpr std::size_t kWords = 32;
    static constexpr std::size_t kBits = kWords * kWordBits;

    [[nodiscard]] bool has(std::size_t word) const { return word - first < kWords; }

    std::size_t first = 0;
    std::array<Word, kWords> words = {};
    std::size_t highest = 0;  ///< The furthest granule that it has reached.
    std::size_t used = 0;     ///< Granules that it has given since it was last at the lowest run.
  };

  /// The longest run that each window serves.
  static constexpr std::array<std::size_t, 4> kWindowLimits = {8, 64, 512, SIZE_MAX};

  std::optional<Extent> take_in(Window& window, std::size_t count);
  std::optional<Extent> take_first(Window& window, std::size_t count, std::size_t from_word);
  bool claim(Extent run, Part part);
  void slide(Window& window, std::size_t first_word, std::span<const Word> seen = {});
  void update_windows(Extent extent, bool is_taken);

  const Pool& pool_;
  Rank host_;
  FreeMap map_;
  Holds holds_;
  std::array<Window, kWindowLimits.size()> windows_;
  std::size_t recovered_ = 0;  ///< How many were dead at the last recovery.
};

class Allocator::Scope {
 public:
  explicit Scope(Allocator& allocator) : allocator_(allocator) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    if (allocator_.holds_.is_busy()) end();
  }

 private:
  void end() noexcept;

  Allocator& allocator_;
};

}  // namespace farside::allocator
