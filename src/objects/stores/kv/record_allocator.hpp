#pragma once

#include <span>
#include <vector>

#include "objects/memory/allocator/bulk.hpp"
#include "objects/stores/kv/layout.hpp"

namespace farside::kv {

using allocator::Allocator;

/// How one thread finds room for records on one host. A record may lie in several extents, so every
/// free granule serves any size.
class RecordAllocator {
 public:
  RecordAllocator(const allocator::Pool& pool, Rank host);

  [[nodiscard]] Allocator& allocator() { return allocator_; }
  [[nodiscard]] allocator::BulkAllocator& bulk() { return bulk_; }

  /// True if `take` would give room that the thread has already.
  [[nodiscard]] bool has_spare_for(std::size_t words) const { return words_in(spare_) >= words; }

  /// Fills `extents` with room for a record of `words` words and for its list of pieces. It takes
  /// nothing until it has seen enough. If it returns false, `extents` is empty.
  bool take(std::size_t words, std::vector<Extent>& extents);

  // These free extents that the thread has reserved. It must then pass a global fence.

  /// Keeps a small record's room as the thread's spare, so its next write need not allocate.
  void recycle(std::span<const Extent> extents);
  void release(std::span<const Extent> extents);
  void release_spare();

 private:
  bool take_pieces(std::size_t words, std::vector<Extent>& extents);
  std::vector<Extent> find_pieces(std::size_t words);

  Allocator allocator_;
  allocator::BulkAllocator bulk_{allocator_};
  std::size_t granules_;
  Extent spare_;
};

}  // namespace farside::kv
