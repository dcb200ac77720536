#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "objects/memory/allocator/free_map.hpp"
#include "objects/memory/allocator/recovery.hpp"
#include "objects/memory/allocator/reservations.hpp"

namespace farside::allocator {

/// How one thread takes and releases the granules of one host, without the host's CPU.
///
/// A taken granule is either in the object's structure or reserved by a thread. So the object calls
/// `reserve` before it takes an extent out of its structure, and opens a `Scope` around each call
/// in which it reserves any. In return, `recover` can free all that dead nodes had reserved.
class Allocator {
 public:
  class Scope;

  Allocator(const Pool& pool, Rank host);

  /// Takes `count` granules in a row, and reserves them. It fails, with nothing taken, only if a
  /// search of the whole map finds no such run.
  [[nodiscard]] std::optional<Extent> take(std::size_t count);

  /// For a caller that gathers several runs: `search` finds them, and `take_piece` tries for each.
  void search(RunQuery query, const std::function<bool(Extent)>& accept) {
    map_.search(query, [&](Extent run, std::span<const Word> /*words*/) { return accept(run); });
  }
  [[nodiscard]] bool take_piece(Extent piece);

  /// Reserves extents until the next `take` or `reserve`, and at most until the scope ends. During
  /// a recovery it calls `are_there`, to ask whether they are still in the structure. If not, it
  /// returns false, and the caller must not take them out.
  template <class Predicate>
  [[nodiscard]] bool reserve(std::span<const Extent> extents, Predicate are_there) {
    const Part part = extents.size() == 1 ? Part::kWhole : Part::kPiece;
    return std::ranges::all_of(extents, [&](Extent extent) {
      return reservations_.announce(extent, part, detail::Predicate(are_there));
    });
  }

  // The same for one extent, in the round trip of the atomic that takes it out. That is posted
  // after `post_reserve`, and both must be done before `finish_reserve`.

  [[nodiscard]] bool can_post_reserve(Extent extent) const {
    return reservations_.can_post(extent);
  }
  void post_reserve(Extent extent, Local<Word> result) { reservations_.post(extent, result); }
  void finish_reserve(Word result, bool has_taken) { reservations_.finish(result, has_taken); }

  /// Makes the last reservation outlast later ones, until the next `take` or `keep`. If it is no
  /// longer than 64 granules and 1/256 of the host's, it outlasts the scope too.
  void keep() { reservations_.keep(); }

  /// Frees the extents. Others can take them once this thread has passed a global fence.
  void release(std::span<const Extent> extents);
  void release(Extent extent) { release(std::span(&extent, 1)); }

  /// Frees what the `dead` had reserved; pass `Pool::dead_on`. Returns false, at no cost, unless
  /// more have died since it last returned true. The calling thread must have nothing reserved.
  bool recover(const Ranks& dead, const FindRoots& find_roots);

 private:
  friend class BulkAllocator;

  /// A copy of some words of the map, which may be stale. Most runs are found here without a get.
  struct MapCache {
    static constexpr std::size_t kWords = 32;
    static constexpr std::size_t kBits = kWords * kWordBits;

    [[nodiscard]] bool has(std::size_t word) const { return word - first < kWords; }

    std::size_t first = 0;
    std::array<Word, kWords> words = {};
    std::size_t highest = 0;  ///< The furthest granule that it has reached.
    std::size_t used = 0;     ///< Granules given out since it was last at the lowest run.
  };

  /// The longest run that each cache serves.
  static constexpr std::array<std::size_t, 4> kCacheLimits = {8, 64, 512, SIZE_MAX};

  std::optional<Extent> take_cached(MapCache& cache, std::size_t count);
  std::optional<Extent> take_by_search(MapCache& cache, std::size_t count, std::size_t from_word);
  bool claim(Extent run, Part part);
  void slide(MapCache& cache, std::size_t first_word, std::span<const Word> seen = {});
  void update_caches(Extent extent, bool is_taken);

  const Pool& pool_;
  Rank host_;
  FreeMap map_;
  Reservations reservations_;
  std::array<MapCache, kCacheLimits.size()> caches_;
  std::size_t recovered_ = 0;  ///< How many were dead at the last recovery.
};

/// Spans one call of the object. Its destructor ends the reservations that last only that long.
class Allocator::Scope {
 public:
  explicit Scope(Allocator& allocator) : allocator_(allocator) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    if (allocator_.reservations_.is_busy()) end();
  }

 private:
  void end() noexcept;

  Allocator& allocator_;
};

}  // namespace farside::allocator
