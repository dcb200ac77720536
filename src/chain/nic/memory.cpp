#include "chain/nic/memory.hpp"

namespace farside::chain::nic {
namespace {

/// Cuts `size` bytes at `shared` into the widest aligned pieces. For each, it calls `move` with an
/// integer of the piece's width and the piece's offset.
template <class Move>
void for_each_piece(const std::byte* shared, std::size_t size, const Move& move) {
  std::size_t at = 0;
  const auto take = [&](auto piece) {
    const auto address = reinterpret_cast<std::uintptr_t>(shared + at);
    if (address % sizeof piece != 0 || size - at < sizeof piece) return false;
    move(piece, at);
    at += sizeof piece;
    return true;
  };
  while (take(std::uint64_t{}) || take(std::uint32_t{}) || take(std::uint16_t{}) ||
         take(std::uint8_t{})) {
  }
}

}  // namespace

void load_shared(std::byte* to, const std::byte* from, std::size_t size) {
  for_each_piece(from, size, [=]<class Piece>(Piece piece, std::size_t at) {
    piece = __atomic_load_n(reinterpret_cast<const Piece*>(from + at), __ATOMIC_ACQUIRE);
    std::memcpy(to + at, &piece, sizeof piece);
  });
}

void store_shared(std::byte* to, const std::byte* from, std::size_t size) {
  for_each_piece(to, size, [=]<class Piece>(Piece piece, std::size_t at) {
    std::memcpy(&piece, from + at, sizeof piece);
    __atomic_store_n(reinterpret_cast<Piece*>(to + at), piece, __ATOMIC_RELEASE);
  });
  // A completed store is visible: the loads of a request that waited for it may not pass it.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

}  // namespace farside::chain::nic
