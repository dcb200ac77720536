#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "objects/heap/block.hpp"

namespace farside::heaps {

/// The memory of all of a heap's hosts, and the choice among them.
class Arenas {
 public:
  Arenas(const Object& heap, const HeapOptions& options, Where where);

  [[nodiscard]] const Ranks& hosts() const { return hosts_; }
  [[nodiscard]] std::size_t bytes_per_host() const { return blocks_.size() * sizeof(Granule); }

  /// Throws UsageError unless `rank` is a host.
  void check_host(Rank rank) const;

  /// A new block that holds `value`, or zeroes if that is null. Null if there is no room.
  Remote<std::byte> allocate_on(Rank host, std::size_t bytes, const void* value);
  Remote<std::byte> allocate_anywhere(std::size_t bytes, const void* value);

  /// Throws UsageError, about the caller's `action`, if no block could start at `pointer`.
  Block block_at(Word pointer, std::string_view action);

  /// Throws the UsageError for a pointer whose state is not live.
  [[noreturn]] void refuse(Word pointer, std::string_view action, BlockState state) const;

  FreeMap map_of(Rank host);

 private:
  struct alignas(Heap::kGranuleBytes) Granule {
    std::array<std::byte, Heap::kGranuleBytes> bytes;
  };

  struct Seat {
    std::optional<Buffer<Word>> discard;
    std::vector<std::size_t> cursors;  ///< By rank: the word of the map at which a search starts.
    std::size_t turn = 0;              ///< Which of the near hosts is next.
  };

  Seat& seat();
  void fill(RemoteSpan<std::byte> block, const void* value);
  [[noreturn]] void refuse(Word pointer, std::string_view action, std::string_view cause) const;

  const Object& heap_;
  Node& node_;
  Ranks hosts_;
  Ranks near_;  ///< The hosts that this node tries first, in turn.
  Ranks far_;   ///< The others, in the order in which it spills to them.
  Region<Granule> blocks_;
  Region<Word> states_;
  Region<Word> taken_;
  PerThread<Seat> seats_;
};

}  // namespace farside::heaps
