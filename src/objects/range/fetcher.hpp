#pragma once

#include <optional>
#include <span>
#include <vector>

#include "objects/range/memory.hpp"

namespace farside::range {

/// A thread keeps no more than this of a buffer from one call to the next.
inline constexpr std::size_t kMostBytesKept = std::size_t{8} << 20;

/// Copies pieces of a partition into private memory: from afar in one round trip, and on the host
/// by loads.
class Fetcher {
 public:
  explicit Fetcher(const Memory& memory) : memory_(memory) {}

  /// Forgets the pieces of a call that failed.
  void reset();

  // Each fills `to` from a byte offset on, by the time that `finish` returns.

  void base(const RomePin& pin, std::span<std::byte> to);
  void log(const RomePin& pin, std::size_t offset, std::span<std::byte> to);
  void runs(std::size_t offset, std::span<std::byte> to);
  void hints(Hints& to);

  /// Posts the gets, so that they share a round trip with what the thread posts next.
  void start();
  void finish();

 private:
  struct Piece {
    RemoteSpan<std::byte> from;
    std::byte* to;
    std::size_t landing;
  };

  void add(RemoteSpan<std::byte> from, std::size_t offset, std::span<std::byte> to);
  [[nodiscard]] LocalSpan<std::byte> landing_of(const Piece& piece) const;

  const Memory& memory_;
  std::vector<Piece> pieces_;
  std::size_t words_ = 0;  ///< Of `landing_`, that the pieces take.
  std::optional<Buffer<Word>> landing_;
  std::optional<Work> posted_;
};

}  // namespace farside::range
