#pragma once

#include <functional>
#include <vector>

#include "objects/memory/allocator/free_map.hpp"

namespace farside::allocator {

/// The granules that were taken when a collection began, less those that are known to be in use.
class Garbage {
 public:
  explicit Garbage(std::size_t granules) : granules_(granules), bits_(words_for(granules)) {}

  void remove(Extent extent);

  /// The first from `from` on, or the number of granules.
  [[nodiscard]] std::size_t next(std::size_t from) const {
    return next_bit(bits_, true, from, granules_);
  }

 private:
  friend class Recovery;

  std::size_t granules_;
  std::vector<Word> bits_;
};

/// Removes at least the extents that are in the object's structure throughout its call.
using FindRoots = std::function<void(Garbage&)>;

/// The right to take back what the dead held on one host. One thread has it at a time, and a dead
/// thread loses it. Only other recoveries wait for it, and for a second at most.
class Recovery {
 public:
  Recovery(const Pool& pool, Rank host);
  Recovery(const Recovery&) = delete;
  Recovery& operator=(const Recovery&) = delete;
  ~Recovery();

  [[nodiscard]] bool has_lock() const { return has_lock_; }

  /// Frees the taken granules that are neither in the structure nor held by the living, unless that
  /// has been done since these `dead` died. False if a living thread stayed busy for a second.
  [[nodiscard]] bool collect(FreeMap& map, const Ranks& dead, const FindRoots& find_roots) const;

 private:
  [[nodiscard]] bool try_lock() const;
  [[nodiscard]] std::vector<Remote<Word>> living_holds(const Ranks& dead) const;
  [[nodiscard]] bool watch(std::span<const Remote<Word>> holds, std::vector<Extent>& named) const;
  void sweep(FreeMap& map, Garbage& garbage) const;

  const Pool& pool_;
  Node& node_;
  Rank host_;
  Word name_;  ///< What the lock holds while this node has it.
  bool had_changed_;
  bool has_lock_ = false;
};

}  // namespace farside::allocator
