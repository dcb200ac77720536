#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "objects/memory/heap/arena.hpp"

namespace farside::heaps {

/// The memory of all of a heap's hosts, and the choice among them.
class Arenas {
 public:
  Arenas(const Object& heap, const HeapOptions& options, Where where);

  [[nodiscard]] const Ranks& hosts() const { return hosts_; }
  [[nodiscard]] std::size_t bytes_per_host() const {
    return memory_.blocks.size() * sizeof(Granule);
  }

  /// A token that expires with the heap. Each thread has its own, so threads share no use count.
  std::weak_ptr<void> lifetime();

  /// The calling thread's access to `host`.
  Arena& on(Rank host);

  /// As `Arena::allocate`, on the first host that has room.
  Remote<std::byte> allocate_anywhere(std::size_t bytes, const void* value);

  /// Where a pointer leads.
  struct Target {
    Arena& arena;
    Block block;
  };

  /// Throws UsageError, about the caller's `action`, if no block could start at `pointer`.
  Target target_of(Word pointer, std::string_view action);

  /// Throws the UsageError for a pointer whose block is not live in that `state`.
  [[noreturn]] void refuse(Word pointer, std::string_view action, BlockState state) const;

 private:
  struct ThreadState {
    std::vector<std::unique_ptr<Arena>> arenas;  ///< By rank; each is made at its first use.
    std::size_t turn = 0;                        ///< How many blocks it has placed.
    std::shared_ptr<void> lifetime;
  };

  [[noreturn]] void refuse(Word pointer, std::string_view action, std::string_view cause) const;

  const Object& heap_;
  Node& node_;
  Ranks hosts_;
  Ranks near_;  ///< The hosts that this node tries first, in turn.
  Ranks far_;   ///< The others, in the order in which it spills to them.
  HeapMemory memory_;
  PerThread<ThreadState> threads_;
};

}  // namespace farside::heaps
