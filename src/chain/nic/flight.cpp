#include "chain/nic/flight.hpp"

#include <bit>
#include <utility>

namespace farside::chain::nic {
namespace {

/// A piece is a word, unless a place would then have more than about this many.
constexpr std::size_t kMaxPieces = 512;

}  // namespace

void Flight::load(Place from) {
  cut(from, buffer_.size(), loads_);
  buffer_.resize(buffer_.size() + from.size);
}

void Flight::load_bytes(Bytes from) { buffer_.insert(buffer_.end(), from.begin(), from.end()); }

void Flight::load_old(const Atomic& atomic) {
  atomic_ = atomic;
  buffer_.resize(atomic.word.size);
}

void Flight::store(Place to) {
  cut(to, stored_, stores_);
  stored_ += to.size;
}

void Flight::advance(Random& random) {
  if (atomic_) {
    atomic_->apply(buffer_.data());
    atomic_.reset();
    return;
  }
  const bool is_loading = !loads_.empty();
  std::vector<Piece>& pieces = is_loading ? loads_ : stores_;
  const Piece piece = std::exchange(pieces[random() % pieces.size()], Piece(pieces.back()));
  pieces.pop_back();
  if (is_loading) {
    nic::load(&buffer_[piece.offset], piece.place);
  } else {
    nic::store(piece.place, &buffer_[piece.offset]);
  }
}

void Flight::cut(Place place, std::size_t offset, std::vector<Piece>& pieces) {
  constexpr std::size_t kWordSize = 8;
  const std::size_t stride = std::max(kWordSize, std::bit_ceil(place.size / kMaxPieces));
  for (std::size_t at = 0; at < place.size;) {
    const std::size_t skew = reinterpret_cast<std::uintptr_t>(place.bytes + at) % kWordSize;
    const std::size_t size = std::min(stride - skew, place.size - at);
    pieces.push_back({{place.bytes + at, size, place.is_shared}, offset + at});
    at += size;
  }
}

}  // namespace farside::chain::nic
