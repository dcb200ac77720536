#pragma once

#include <span>
#include <vector>

#include "objects/memory/allocator/allocator.hpp"
#include "objects/memory/allocator/results.hpp"

namespace farside::allocator {

/// Takes many runs on one host in two round trips, which its caller may overlap with those to other
/// hosts. The calls come in the order below, inside one `Allocator::Scope`, and each Work must be
/// done before the next call. The thread is busy meanwhile, so it may reserve any number of
/// extents.
class BulkAllocator {
 public:
  explicit BulkAllocator(Allocator& allocator) : allocator_(allocator) {}

  /// `sizes` are in granules, and must last until the end.
  Work post_start(std::span<const std::size_t> sizes);

  /// Call it until it returns an empty Work.
  Work post_claims();

  /// A run for each size. It is empty if a few tries found none.
  [[nodiscard]] std::span<const Extent> taken() const { return taken_; }

  /// As `Allocator::reserve`, but until the end.
  template <class Predicate>
  [[nodiscard]] bool reserve(Extent extent, Predicate is_there) {
    return allocator_.reservations_.announce(extent, Part::kPiece, detail::Predicate(is_there));
  }

  /// Frees the extents, and then ends the reservations with a remote atomic.
  Work post_end(std::span<const Extent> unused);
  void close();

 private:
  /// A compare-swap that sets some bits in one word of the map.
  struct Claim {
    std::size_t word;
    Word expected;
    Word mask = 0;
    bool is_won = false;
  };

  void choose_in_window();
  void choose_by_search();
  bool choose_in(Extent run, std::span<const Word> words);
  void settle();

  Allocator& allocator_;
  Results memory_;
  LocalSpan<Word> results_;
  std::span<const std::size_t> sizes_;
  std::vector<Extent> taken_;
  std::vector<std::size_t> waiting_;  ///< The numbers of the sizes that have no run yet.
  std::size_t chosen_ = 0;            ///< How many of those the claims are for.
  std::vector<Claim> claims_;         ///< In ascending order.
  int tries_ = 0;

  // Next fit, which returns to the start as the allocator's caches do.
  std::size_t next_word_ = 0;
  std::size_t highest_ = 0;
  std::size_t used_ = 0;
};

}  // namespace farside::allocator
