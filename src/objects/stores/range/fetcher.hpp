#pragma once

#include <optional>
#include <span>
#include <vector>

#include "objects/memory/rome/versions.hpp"
#include "objects/stores/range/memory.hpp"

namespace farside::range {

/// A thread keeps no more than this of a buffer from one call to the next.
inline constexpr std::size_t kMostBytesKept = std::size_t{8} << 20;

/// Copies pieces of a partition into private memory: from afar in one round trip, and on the host
/// by loads.
class Fetcher {
 public:
  explicit Fetcher(Memory& memory) : memory_(memory), versions_(rome::Versions::of(memory.rome)) {}

  /// Pins the current version, in one round trip that also fills `hints`. From afar, the pin of a
  /// version that is new to this thread is unlabelled.
  RomePin pin(Hints& hints);

  // Each fills `to` from a byte offset on, by the time that `finish` returns.

  /// Also labels the pin.
  void base(RomePin& pin, std::span<std::byte> to);
  void log(const RomePin& pin, std::size_t offset, std::span<std::byte> to);
  void runs(std::size_t offset, std::span<std::byte> to);

  void finish();

 private:
  struct Piece {
    RemoteSpan<std::byte> from;
    std::byte* to;
    std::size_t landing;
  };

  /// Forgets the pieces, even those of a call that failed.
  void reset();
  /// Posts the gets, so that they share a round trip with what the thread posts next.
  void start();
  void add(RemoteSpan<std::byte> from, std::size_t offset, std::span<std::byte> to);
  [[nodiscard]] LocalSpan<std::byte> landing_of(const Piece& piece) const;

  const Memory& memory_;
  rome::Versions& versions_;
  RomePin* unlabelled_ = nullptr;  ///< Awaits `label_`.
  rome::Label label_ = {};
  std::vector<Piece> pieces_;
  std::size_t words_ = 0;  ///< Of `landing_`, that the pieces take.
  std::optional<Buffer<Word>> landing_;
  std::optional<Work> posted_;
};

}  // namespace farside::range
