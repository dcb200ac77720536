#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/numa.hpp"
#include "fabric/fabric.hpp"

namespace farside::core {

/// A range of one of this node's segments, or a reservation of its own.
struct Block {
  std::size_t segment = 0;  ///< From 1.
  std::size_t offset = 0;
  std::size_t size = 0;
  detail::Place place;  ///< With the fabric's key.
  fabric::Reservation* reservation = nullptr;
};

/// What a peer needs to reach a block.
struct BlockLocator {
  std::size_t segment = 0;       ///< 0 if there is no block.
  std::size_t segment_size = 0;  ///< Of a reservation, only what is registered at first.
  std::size_t offset = 0;
  std::string descriptor;
};

/// This node's network memory: a few segments that grow geometrically, cut into blocks by best fit.
/// Segments stay registered until the job ends, but free pages go back to the kernel where the
/// fabric allows it. Thread-safe.
class Arena {
 public:
  /// `neighbours` are the nodes that share this node's machine, in ascending order.
  Arena(fabric::Fabric& fabric, Ranks neighbours, base::NumaPolicy numa = {})
      : fabric_(fabric), neighbours_(std::move(neighbours)), numa_(std::move(numa)) {}

  /// Zeroed, and on cache lines of its own. `hosts` are the nodes that are being asked for such a
  /// block, this one included. Throws ResourceError.
  Block allocate(std::size_t bytes, std::size_t alignment, Peers hosts);

  /// The same, but it takes memory only as far as it is used, so it may exceed the machine's.
  Block reserve(std::size_t bytes, std::size_t alignment);

  /// Nobody may be using the block, and nothing may be on its way there.
  void free(const Block& block);

  /// Throws ResourceError.
  [[nodiscard]] BlockLocator locator_of(const Block& block, bool relaxed_ordering = false) const;

 private:
  using NumaNode = std::optional<base::NumaNode>;

  struct Segment {
    std::unique_ptr<fabric::Segment> memory;
    std::size_t size;
    NumaNode numa_node;
    std::map<std::size_t, std::size_t> gaps = {};  ///< Offset to size. All zeroes; no two touch.
    /// Offset to size, of freed ranges that were zeroed in place. Their pages are kept for reuse.
    std::map<std::size_t, std::size_t> resident = {};
  };

  /// A free range: its NUMA node, its size, the index of its segment, and its offset.
  using Fit = std::tuple<NumaNode, std::size_t, std::size_t, std::size_t>;

  Block cut(std::size_t bytes, std::size_t alignment, NumaNode numa_node);
  [[nodiscard]] fabric::Prepare place_on(NumaNode numa_node) const;
  Fit grow(std::size_t needed, NumaNode numa_node);
  Fit add_gap(std::size_t index, std::size_t start, std::size_t end);
  void remove_gap(std::size_t index, std::size_t start);
  void zero(Segment& segment, std::size_t start, std::size_t end);
  void discard_resident();

  fabric::Fabric& fabric_;
  Ranks neighbours_;
  base::NumaPolicy numa_;
  mutable std::mutex mutex_;
  std::vector<Segment> segments_;
  std::set<Fit> fits_;
  std::size_t total_ = 0;
  std::size_t resident_bytes_ = 0;
};

}  // namespace farside::core
