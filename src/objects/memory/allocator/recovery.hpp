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

  /// The first such granule from `from` on, or the number of granules if there is none.
  [[nodiscard]] std::size_t next(std::size_t from) const {
    return next_bit(bits_, true, from, granules_);
  }

 private:
  friend class Recovery;

  std::size_t granules_;
  std::vector<Word> bits_;
};

/// Removes from the garbage at least the extents that are in the object's structure throughout.
using FindRoots = std::function<void(Garbage&)>;

/// The lock under which one thread takes back what dead nodes had on one host. A dead thread loses
/// it. Only other recoveries wait for it, and for a second at most.
class Recovery {
 public:
  Recovery(const Pool& pool, Rank host);
  Recovery(const Recovery&) = delete;
  Recovery& operator=(const Recovery&) = delete;
  ~Recovery();

  [[nodiscard]] bool has_lock() const { return has_lock_; }

  /// Frees the taken granules that are neither in the structure nor reserved by a living thread,
  /// unless that has been done since the `dead` died. False if a thread stayed busy for a second.
  [[nodiscard]] bool collect(FreeMap& map, const Ranks& dead, const FindRoots& find_roots) const;

 private:
  [[nodiscard]] bool try_lock() const;
  [[nodiscard]] std::vector<Remote<Word>> living_reservations(const Ranks& dead) const;
  [[nodiscard]] bool start_marking(std::span<const Remote<Word>> words,
                                   std::vector<Extent>& named) const;
  void add_names(std::span<const Remote<Word>> words, std::vector<Extent>& named) const;
  void sweep(FreeMap& map, Garbage& garbage) const;

  const Pool& pool_;
  Node& node_;
  Rank host_;
  Word lock_value_;  ///< What the lock holds while this node has it.
  bool had_changed_;
  bool has_lock_ = false;
};

}  // namespace farside::allocator
