#pragma once

#include <string_view>
#include <vector>

#include "farside/detail/lock_holders.hpp"
#include "farside/object.hpp"
#include "farside/objects/detail/ticket_locks.hpp"
#include "farside/region.hpp"

namespace farside {

struct LockTableOptions {
  /// None means every node.
  Ranks participants = {};
  /// Each lock protects memory everywhere, not only on its home.
  bool strong = false;
};

/// Many fair locks in one region, 16 bytes each. With N participants, the home of lock i is
/// participant i % N. Each behaves as a NodeLock, unless the table is `strong`. A thread may
/// hold any number of them.
class LockTable {
 public:
  /// One lock of the table. It is cheap to copy, and handles with the same index are the same lock.
  /// Once the table is destroyed, `unlock` does nothing and the other calls throw UsageError.
  class Handle {
   public:
    void lock(Where where = Where::current()) const;
    [[nodiscard]] bool try_lock(Where where = Where::current()) const;
    void unlock(Where where = Where::current()) const noexcept;

    [[nodiscard]] Rank home() const;

   private:
    friend class LockTable;
    Handle(LockTable& table, std::size_t index);

    [[nodiscard]] bool is_stale() const;
    [[nodiscard]] LockTable& checked_table() const;

    LockTable* table_;
    detail::Place memory_;  ///< The table's memory. It is deregistered with the table.
    std::size_t index_;
  };

  LockTable(Node& node, std::string_view name, std::size_t size,
            const LockTableOptions& options = {}, Where where = Where::current());

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Throws RangeError unless `index` is below `size()`.
  [[nodiscard]] Handle operator[](std::size_t index);

 private:
  struct Tickets {
    Word next;
    Word serving;
  };
  struct Held {
    std::size_t index;
    Word ticket;
  };

  [[nodiscard]] detail::RemoteTicketLock tickets_of(std::size_t index) const;
  /// Throws if this thread may not take that lock. Returns where in `held_` it will be recorded.
  std::vector<Held>::iterator check_may_lock(std::size_t index);

  Object object_;
  std::size_t size_;
  bool strong_;
  Region<Tickets> tickets_;
  PerThread<std::vector<Held>> held_;  ///< In the order of their indices.
  detail::LockHolders holders_;
};

}  // namespace farside
