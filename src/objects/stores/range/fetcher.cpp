#include "objects/stores/range/fetcher.hpp"

#include <bit>
#include <utility>

#include "farside/detail/in_place.hpp"

namespace farside::range {
namespace {

constexpr std::size_t kMinBufferWords = 1024;

void load(LocalSpan<std::byte> from, std::size_t offset, std::span<std::byte> to) {
  from.subspan(offset, to.size()).load(to);
}

}  // namespace

void Fetcher::reset() {
  if (is_in_flight_ || words_ * sizeof(Word) > kMaxBytesKept) buffer_.reset();  // gets may yet land
  is_in_flight_ = false;
  pieces_.clear();
  words_ = 0;
}

RomePin Fetcher::pin() {
  reset();
  return memory_.is_local() ? versions_.pin() : versions_.pin_in_one_trip();
}

void Fetcher::base(RomePin& pin, std::span<std::byte> to) {
  if (memory_.is_local()) return load(pin.local_base(), 0, to);
  rome::SlotHeader header = {};
  add(versions_.remote_header(pin).bytes(), 0, std::as_writable_bytes(std::span(&header, 1)));
  add(versions_.remote_base(pin, to.size()), 0, to);
  finish();
  versions_.set_header(header, pin);
}

void Fetcher::request_log(const RomePin& pin, std::size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  memory_.is_local() ? load(pin.local_log(), offset, to) : add(pin.remote_log(), offset, to);
}

void Fetcher::nodes(std::span<const Link> links, char* to) {
  const auto request = [&](PageNumber page, std::span<std::byte> into) {
    if (memory_.is_local()) return memory_.contents(page, into.size()).load(into);
    add(memory_.pages.span_on(memory_.host), memory_.format.contents_at(page), into);
  };
  for (const Link& link : links) prefetch(link);
  bool has_more = true;
  for (std::size_t round = 0; std::exchange(has_more, false); ++round) {
    char* next = to;
    for (const Link& link : links) {
      has_more |= memory_.format.read_round(link, round, next, request);
      next += link.size;
    }
    finish();
  }
}

/// On `shm` the nodes would otherwise miss the cache one after another.
void Fetcher::prefetch(const Link& link) const {
  constexpr std::size_t kFirstBytes = 256;
  if (link.size == 0) return;
  const RemoteSpan<std::byte> first = memory_.pages.span_on(memory_.host)
                                          .subspan(memory_.format.contents_at(link.page),
                                                   std::min<std::size_t>(link.size, kFirstBytes));
  const std::byte* bytes = detail::in_place(memory_.node, first);
  for (std::size_t at = 0; bytes != nullptr && at < first.size(); at += 64)
    __builtin_prefetch(bytes + at);
}

void Fetcher::finish() {
  if (pieces_.empty()) return;
  if (!buffer_ || buffer_->size() < words_) {
    const bool is_kept = words_ * sizeof(Word) <= kMaxBytesKept;
    buffer_.emplace(memory_.node,
                    is_kept ? std::bit_ceil(std::max(words_, kMinBufferWords)) : words_);
  }
  Work gets;
  is_in_flight_ = true;
  {
    const Batch batch(memory_.node);
    for (const Piece& piece : pieces_) gets = gets | memory_.node.get(buffer_of(piece), piece.from);
  }
  memory_.node.wait(gets);  // or the loads, and the release of the pin, could pass the gets
  is_in_flight_ = false;
  for (const Piece& piece : pieces_) buffer_of(piece).load({piece.to, piece.from.size()});
  reset();
}

/// On `shm` a read is no trip, and saves a copy. Elsewhere a piece lands at the same offset within
/// a word as it has on the host, to be copied by words.
void Fetcher::add(RemoteSpan<std::byte> from, std::size_t offset, std::span<std::byte> to) {
  if (detail::is_direct(&memory_.node))
    return memory_.node.read(to, from.subspan(offset, to.size()));
  const std::size_t offset_in_buffer = words_ * sizeof(Word) + offset % sizeof(Word);
  pieces_.push_back({from.subspan(offset, to.size()), to.data(), offset_in_buffer});
  words_ = words_for(offset_in_buffer + to.size());
}

LocalSpan<std::byte> Fetcher::buffer_of(const Piece& piece) const {
  return buffer_->local_span().bytes().subspan(piece.offset_in_buffer, piece.from.size());
}

}  // namespace farside::range
