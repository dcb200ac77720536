#pragma once

// A `Remote` is an address in its host's address space, not a place in a segment. Addresses are
// reused only after about a million regions, so a stale one finds no window.

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/system.hpp"
#include "core/lane.hpp"
#include "core/live/arena.hpp"

namespace farside::core {

/// Allocates addresses for the regions that this node hosts, in a cycle. It skips any that would
/// share an entry with another region in a window table of twice the size that the regions need.
class AddressSpace {
 public:
  /// It starts where the process's last job stopped, since a `Remote` may outlive its job.
  explicit AddressSpace(Rank rank);

  /// Aligned as `block` is. Throws ResourceError.
  detail::Address take(const Block& block);
  void give_back(detail::Address address);

 private:
  void mark(Word first, Word count, bool taken);
  void double_table();

  Rank rank_;
  Word next_;
  Word chunks_in_use_ = 0;
  std::map<Word, Word> runs_;  ///< From each region's first chunk to its number of chunks.
  std::vector<bool> taken_ = std::vector<bool>(16);
};

/// The windows onto every region that this node holds, by address. Thread-safe.
class WindowTable {
 public:
  /// Where a region lies on one of its hosts.
  struct Location {
    detail::Address start = 0;
    BlockLocator block;
    BlockLocator sleepers;  ///< The host's `Sleepers`, if peers wake them directly.
  };

  /// A write wakes its target's sleepers if they are mapped here, and otherwise `own`.
  WindowTable(fabric::Fabric& fabric, Rank size, detail::Sleepers& own);

  /// Has writes to `rank` wake `sleepers` instead. Call it before any window opens.
  void set_sleepers(Rank rank, detail::Sleepers& sleepers) {
    sleepers_[static_cast<std::size_t>(rank)] = &sleepers;
  }

  [[nodiscard]] Windows windows();

  /// Imports the segment if it is new. In a large job it may leave that to `find`, on first use.
  void open(const Location& location, std::size_t bytes);
  void close(detail::Address start);

  /// Closes the windows of `owner` for good.
  void close_all(Rank owner);

  /// The window of the region whose chunks contain `address`. If the region is on demand and has
  /// `size` bytes from there on, the window grows to cover them, which may throw ResourceError.
  [[nodiscard]] std::optional<Window> find(detail::Address address, std::size_t size);

 private:
  using Open = std::pair<const detail::Address, Window>;

  struct Deferred {
    Location location;
    std::size_t bytes;

    /// Less than `bytes` for a reservation.
    [[nodiscard]] std::size_t registered_at_first() const {
      return std::min(bytes, location.block.segment_size);
    }
  };

  fabric::Window import(Rank owner, const BlockLocator& locator);
  void open_deferred(const Deferred& deferred);
  void insert(const Open& added);
  void grow(const Deferred& reserved, std::size_t size);
  void make_table(Word columns);
  bool try_insert(const Open& region);
  void clear_windows(const Open& region);

  fabric::Fabric& fabric_;
  std::mutex mutex_;
  std::vector<bool> closed_;                 ///< By rank.
  std::vector<detail::Sleepers*> sleepers_;  ///< By rank.
  std::map<detail::Address, Window> open_;
  Windows windows_;
  std::deque<base::Mapping> tables_;  ///< Old ones too, which a thread may still be reading.
  /// By owner and descriptor, since a segment may also have a window with relaxed ordering.
  std::map<std::pair<Rank, std::string>, fabric::Window> segments_;
  std::map<detail::Address, Deferred> deferred_;  ///< Opened but not yet imported, by start.
  std::map<detail::Address, Deferred> reserved_;  ///< The open ones whose windows can grow.
};

}  // namespace farside::core
