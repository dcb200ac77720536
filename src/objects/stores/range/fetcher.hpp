#pragma once

#include <optional>
#include <span>
#include <vector>

#include "objects/memory/rome/versions.hpp"
#include "objects/stores/range/layout.hpp"

namespace farside::range {

/// Copies pieces of a partition into private memory: from another node by gets that share a round
/// trip, and on the host by loads.
class Fetcher {
 public:
  explicit Fetcher(PartitionMemory& memory)
      : memory_(memory), versions_(rome::Versions::of(memory.rome)) {}

  /// Pins the current version, in one round trip. On another node, the pin of a version that is new
  /// to this thread lacks its header until `base` has fetched that.
  RomePin pin();
  void base(RomePin& pin, std::span<std::byte> to);

  /// Fills `to`, from a byte offset on, by the time that `nodes` or `finish` returns.
  void request_log(const RomePin& pin, std::size_t offset, std::span<std::byte> to);

  /// Copies the nodes back to back. Those that are longer than a page take further round trips.
  void nodes(std::span<const Link> links, char* to);

  void finish();

 private:
  /// One get, which lands at `offset_in_buffer` in the buffer and is then copied to `to`.
  struct Piece {
    RemoteSpan<std::byte> from;
    std::byte* to;
    std::size_t offset_in_buffer;
  };

  /// Forgets the pieces, even those of a call that failed.
  void reset();
  void prefetch(const Link& link) const;
  void add(RemoteSpan<std::byte> from, std::size_t offset, std::span<std::byte> to);
  [[nodiscard]] LocalSpan<std::byte> buffer_of(const Piece& piece) const;

  const PartitionMemory& memory_;
  rome::Versions& versions_;
  std::vector<Piece> pieces_;
  std::size_t words_ = 0;  ///< How much of `buffer_` the pieces take.
  std::optional<Buffer<Word>> buffer_;
  bool is_in_flight_ = false;
};

}  // namespace farside::range
