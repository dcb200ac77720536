#pragma once

#include <optional>
#include <span>
#include <vector>

#include "objects/memory/rome/versions.hpp"
#include "objects/stores/range/layout.hpp"

namespace farside::range {

/// A thread keeps no more than this of a buffer from one call to the next.
inline constexpr std::size_t kMaxBytesKept = std::size_t{8} << 20;

/// Copies pieces of a partition into private memory: from another node in one round trip, and on
/// the host by loads.
class Fetcher {
 public:
  explicit Fetcher(PartitionMemory& memory)
      : memory_(memory), versions_(rome::Versions::of(memory.rome)) {}

  /// Pins the current version, in one round trip that also fills `hints`. On another node, the pin
  /// of a version that is new to this thread lacks its header until `base` has fetched that.
  RomePin pin(Hints& hints);

  // Each of these fills `to`, from a byte offset on, by the time that `finish` returns.

  void base(RomePin& pin, std::span<std::byte> to);
  void log(const RomePin& pin, std::size_t offset, std::span<std::byte> to);
  void runs(std::size_t offset, std::span<std::byte> to);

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
  /// Posts the gets, so that they share a round trip with what the thread posts next.
  void start();
  void add(RemoteSpan<std::byte> from, std::size_t offset, std::span<std::byte> to);
  [[nodiscard]] LocalSpan<std::byte> buffer_of(const Piece& piece) const;

  const PartitionMemory& memory_;
  rome::Versions& versions_;
  RomePin* incomplete_pin_ = nullptr;  ///< The pin that `header_` is being fetched for.
  rome::SlotHeader header_ = {};
  std::vector<Piece> pieces_;
  std::size_t words_ = 0;  ///< How much of `buffer_` the pieces take.
  std::optional<Buffer<Word>> buffer_;
  std::optional<Work> posted_;
};

}  // namespace farside::range
