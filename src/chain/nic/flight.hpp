#pragma once

#include <cstddef>
#include <optional>
#include <random>
#include <vector>

#include "chain/nic/transfer.hpp"

namespace farside::chain::nic {

using Random = std::mt19937_64;

/// A Mover that notes a transfer, to carry it out later: a piece at a time, in any order.
class Flight {
 public:
  void load(Place from);
  void load_bytes(Bytes from);
  void load_old(const Atomic& atomic);
  void store(Place to);

  [[nodiscard]] bool has_landed() const { return !atomic_ && loads_.empty() && stores_.empty(); }

  /// Moves one piece. Needs !has_landed().
  void advance(Random& random);

  [[nodiscard]] const std::vector<std::byte>& loaded() const { return buffer_; }

 private:
  struct Piece {
    Place place;
    std::size_t offset;  ///< In the buffer.
  };

  static void cut(Place place, std::size_t offset, std::vector<Piece>& pieces);

  std::optional<Atomic> atomic_;
  std::vector<Piece> loads_;
  std::vector<Piece> stores_;
  std::vector<std::byte> buffer_;
  std::size_t stored_ = 0;
};

}  // namespace farside::chain::nic
