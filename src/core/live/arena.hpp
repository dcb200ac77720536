#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/lane.hpp"
#include "core/live/locality.hpp"
#include "fabric/fabric.hpp"

namespace farside::core {

/// A range of one of this node's segments.
struct Block {
  std::size_t segment = 0;  ///< From 1, so that no address is 0.
  std::size_t offset = 0;
  std::size_t size = 0;
  detail::Place place;
};

/// What a peer needs to reach a block.
struct Directions {
  std::size_t segment = 0;
  std::size_t segment_size = 0;
  std::size_t offset = 0;
  std::string descriptor;
};

/// This node's network memory: a few segments that grow geometrically, cut into blocks. Segments
/// stay registered until the job ends. Thread-safe.
class Arena {
 public:
  /// `neighbours` are the nodes that share this node's host, in ascending order.
  Arena(fabric::Fabric& fabric, Ranks neighbours, Locality locality = {})
      : fabric_(fabric), neighbours_(std::move(neighbours)), locality_(std::move(locality)) {}

  /// Zeroed, and on cache lines of its own. `hosts` are the nodes that are being asked for such a
  /// block, this one included. Throws ResourceError.
  Block allocate(std::size_t bytes, std::size_t alignment, Peers hosts);

  /// Nobody may be using the block, and nothing may be on its way there.
  void free(const Block& block);

  [[nodiscard]] Directions directions_to(const Block& block) const;

 private:
  struct Segment {
    std::unique_ptr<fabric::Segment> memory;
    std::size_t size;
    std::optional<base::NumaNode> numa_node;
    std::map<std::size_t, std::size_t> gaps;  ///< Offset to size. All zeroes; no two touch.
  };

  std::optional<Block> carve(std::size_t index, std::size_t size, std::size_t alignment);
  void grow(std::size_t needed, std::optional<base::NumaNode> numa_node);

  fabric::Fabric& fabric_;
  Ranks neighbours_;
  Locality locality_;
  mutable std::mutex mutex_;
  std::vector<Segment> segments_;
  std::size_t total_ = 0;
};

/// Every segment that this node can reach, by address. Thread-safe.
class WindowTable {
 public:
  WindowTable(fabric::Fabric& fabric, Rank size);

  [[nodiscard]] std::span<const Window> windows() const { return windows_; }

  /// Imports the segment if it is new, and returns the block's address.
  detail::Address follow(Rank owner, const Directions& directions);

  /// Empties the windows of `owner` for good, so that no operation finds them.
  void close(Rank owner);

 private:
  fabric::Fabric& fabric_;
  std::mutex mutex_;
  std::vector<bool> closed_;  ///< By rank.
  std::vector<Window> windows_;
};

}  // namespace farside::core
