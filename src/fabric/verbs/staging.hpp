#pragma once

#include <array>
#include <cstddef>

#include "fabric/endpoint.hpp"
#include "fabric/verbs/memory.hpp"

namespace farside::fabric::verbs {

/// One thread's registered memory for data that starts or ends in ordinary memory: a ring of
/// blocks, each of which is used again when the NIC has finished with all of it.
class Staging {
  static constexpr std::size_t kBlocks = 4;
  static constexpr std::size_t kBlockBytes = std::size_t{16} * 1024;
  static constexpr std::size_t kSinkBytes = 64;

 public:
  /// The most that `take` gives at once.
  static constexpr std::size_t kLargest = kBlockBytes - kSinkBytes - sizeof(Word);

  /// The requests that use a block.
  struct Users {
    Ticket last = 0;
    PeerMask peers = 0;
  };

  explicit Staging(const Device& device)
      : pages_(device, kBlocks * kBlockBytes, Reach::kThisNode), start_(pages_.place()) {}

  /// A word for results that nobody looks at.
  [[nodiscard]] Place sink() const { return start_; }

  [[nodiscard]] bool fits(std::size_t size) const {
    return used_ + sizeof(Word) + size <= kBlockBytes;
  }

  /// These must be done before `next_block`.
  [[nodiscard]] Users users_of_next_block() const { return users_[(block_ + 1) % kBlocks]; }

  void next_block() {
    block_ = (block_ + 1) % kBlocks;
    users_[block_] = {};
    used_ = kSinkBytes;
  }

  /// Room for one request, which must fit. It is aligned as `far` is, so that words stay whole.
  Place take(Ticket ticket, Target far, std::size_t size) {
    const std::size_t offset = used_ + far.address % sizeof(Word);
    used_ = base::round_up(offset + size, sizeof(Word));
    users_[block_] = {ticket, users_[block_].peers | mask_of(far.rank)};
    return start_ + (block_ * kBlockBytes + offset);
  }

 private:
  Pages pages_;
  Place start_;
  std::array<Users, kBlocks> users_ = {};
  std::size_t block_ = 0;
  std::size_t used_ = kSinkBytes;
};

}  // namespace farside::fabric::verbs
