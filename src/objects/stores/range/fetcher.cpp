#include "objects/stores/range/fetcher.hpp"

#include <bit>

#include "objects/stores/range/entry.hpp"

namespace farside::range {
namespace {

constexpr std::size_t kMinBufferWords = 512;

void load(LocalSpan<std::byte> from, std::size_t offset, std::span<std::byte> to) {
  if (!to.empty()) from.subspan(offset, to.size()).load(to);
}

}  // namespace

void Fetcher::reset() {
  if (posted_ || words_ * sizeof(Word) > kMaxBytesKept) buffer_.reset();  // gets may yet land
  posted_.reset();
  incomplete_pin_ = nullptr;
  pieces_.clear();
  words_ = 0;
}

RomePin Fetcher::pin(Hints& hints) {
  reset();
  if (memory_.is_local()) return versions_.pin();
  const Batch batch(memory_.node);
  const RemoteSpan<std::byte> from = memory_.hints.span_on(memory_.host).bytes();
  add(from, 0, std::as_writable_bytes(std::span(hints)).first(from.size()));
  start();  // before the pin's atomic, behind which the NIC would hold it back
  RomePin pin = versions_.pin_in_one_trip();
  finish();
  return pin;
}

void Fetcher::base(RomePin& pin, std::span<std::byte> to) {
  if (memory_.is_local()) return load(pin.local_base(), 0, to);
  add(versions_.remote_header(pin).bytes(), 0, std::as_writable_bytes(std::span(&header_, 1)));
  add(versions_.remote_base(pin, to.size()), 0, to);
  incomplete_pin_ = &pin;
}

void Fetcher::log(const RomePin& pin, std::size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  memory_.is_local() ? load(pin.local_log(), offset, to) : add(pin.remote_log(), offset, to);
}

void Fetcher::runs(std::size_t offset, std::span<std::byte> to) {
  if (memory_.is_local()) return load(memory_.runs.local_span().bytes(), offset, to);
  add(memory_.runs.span_on(memory_.host).bytes(), offset, to);
}

void Fetcher::start() {
  if (!buffer_ || buffer_->size() < words_) {
    const bool is_kept = words_ * sizeof(Word) <= kMaxBytesKept;
    buffer_.emplace(memory_.node,
                    is_kept ? std::bit_ceil(std::max(words_, kMinBufferWords)) : words_);
  }
  const Batch batch(memory_.node);
  Work& gets = posted_.emplace();
  for (const Piece& piece : pieces_) gets = gets | memory_.node.get(buffer_of(piece), piece.from);
}

void Fetcher::finish() {
  if (pieces_.empty()) return;
  if (!posted_) start();
  memory_.node.wait(*posted_);  // or the loads, and the release of the pin, could pass the gets
  posted_.reset();
  for (const Piece& piece : pieces_) buffer_of(piece).load({piece.to, piece.from.size()});
  if (incomplete_pin_ != nullptr) versions_.set_header(header_, *incomplete_pin_);
  reset();
}

/// A piece lands at the same offset within a word as it has on the host, to be copied by words.
void Fetcher::add(RemoteSpan<std::byte> from, std::size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  const std::size_t offset_in_buffer = words_ * sizeof(Word) + offset % sizeof(Word);
  pieces_.push_back({from.subspan(offset, to.size()), to.data(), offset_in_buffer});
  words_ = words_for(offset_in_buffer + to.size());
}

LocalSpan<std::byte> Fetcher::buffer_of(const Piece& piece) const {
  return buffer_->local_span().bytes().subspan(piece.offset_in_buffer, piece.from.size());
}

}  // namespace farside::range
