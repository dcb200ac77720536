#pragma once

// The NIC's side of one work queue.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "chain/image.hpp"
#include "chain/nic/fault.hpp"
#include "chain/wqe.hpp"

namespace farside::chain::nic {

[[nodiscard]] constexpr bool has_reached(std::uint32_t value, std::uint32_t index) {
  return static_cast<std::int32_t>(value - index) >= 0;
}

[[nodiscard]] constexpr std::size_t entry_size(Image::QueueKind kind) {
  return kind == Image::QueueKind::kSend ? wqe::kBlockSize : wqe::kReceiveSize;
}

/// A ring, and the NIC's copy of the entries that it has fetched and not yet started.
class Queue {
 public:
  Queue(std::uint32_t number, const Image::Queue& shape, const std::byte* memory)
      : number_(number),
        shape_(shape),
        entry_size_(entry_size(shape.kind)),
        ring_(memory + shape.offset),
        // The extra blocks let a request that wraps round the ring be made contiguous.
        copy_(shape.size * entry_size_ +
              std::min<std::size_t>(shape.size, wqe::kMaxBlocks) * wqe::kBlockSize),
        next_(shape.first),
        fetched_(shape.first),
        enabled_(shape.enabled) {}

  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] const Image::Queue& shape() const { return shape_; }
  [[nodiscard]] std::uint32_t next() const { return next_; }
  [[nodiscard]] bool has_fetched() const { return fetched_ != next_; }

  [[nodiscard]] std::uint32_t fetchable() const {
    return std::min(enabled_ - fetched_, shape_.size - (fetched_ - next_));
  }

  void enable(std::uint32_t index) {
    if (has_reached(index, enabled_)) enabled_ = index;
  }

  /// `entries` must be at most fetchable().
  void fetch(std::uint32_t entries) {
    while (entries != 0) {
      const std::uint32_t from = position(fetched_);
      const std::uint32_t run = std::min(entries, shape_.size - from);
      std::memcpy(&copy_[from * entry_size_], ring_ + from * entry_size_, run * entry_size_);
      fetched_ += run;
      entries -= run;
    }
  }

  /// The next RECV's bytes, valid until it is popped and more is fetched. Needs has_fetched().
  [[nodiscard]] std::span<const std::byte> peek_receive() const {
    return {&copy_[position(next_) * wqe::kReceiveSize], wqe::kReceiveSize};
  }

  /// The same for a send queue's next request. Throws FaultError for a bad opcode or size.
  [[nodiscard, gnu::always_inline]] std::span<const std::byte> peek() {
    const std::byte* const request = &copy_[position(next_) * wqe::kBlockSize];
    const auto opcode = static_cast<wqe::Opcode>(request[wqe::kOpcodeAt]);
    const auto segments = static_cast<std::size_t>(request[wqe::kSegmentsAt]);
    if (!wqe::is_well_sized(opcode, segments)) throw_bad_head(opcode, segments);
    const auto blocks = static_cast<std::uint32_t>(wqe::blocks_of(segments));
    if (blocks > fetched_ - next_ || position(next_) + blocks > shape_.size) fetch_whole(blocks);
    return {request, segments * wqe::kSegmentSize};
  }

  void pop(std::uint32_t entries) { next_ += entries; }

 private:
  [[nodiscard]] std::uint32_t position(std::uint32_t index) const {
    return index & (shape_.size - 1);
  }

  [[noreturn, gnu::noinline]] static void throw_bad_head(wqe::Opcode opcode, std::size_t segments) {
    if (wqe::name(opcode).empty()) {
      throw_fault(Fault::Kind::kInvalidOpcode, "invalid opcode {:#04x}",
                  static_cast<unsigned>(opcode));
    }
    throw_fault(Fault::Kind::kMalformed, "a {} cannot have {} segments", wqe::name(opcode),
                segments);
  }

  /// Fetches the rest of the next request, and makes it contiguous if it wraps round the ring.
  [[gnu::noinline]] void fetch_whole(std::uint32_t blocks) {
    const std::uint32_t held = fetched_ - next_;
    if (blocks > held + fetchable()) {
      throw_fault(Fault::Kind::kMalformed, "the request has {} blocks, and only {} can be fetched",
                  blocks, held + fetchable());
    }
    if (blocks > held) fetch(blocks - held);
    const std::uint32_t before_end = shape_.size - position(next_);
    if (blocks > before_end) {
      std::memcpy(&copy_[shape_.size * wqe::kBlockSize], copy_.data(),
                  (blocks - before_end) * wqe::kBlockSize);
    }
  }

  std::uint32_t number_;
  Image::Queue shape_;
  std::size_t entry_size_;
  const std::byte* ring_;
  std::vector<std::byte> copy_;
  std::uint32_t next_;
  std::uint32_t fetched_;
  std::uint32_t enabled_;
};

}  // namespace farside::chain::nic
