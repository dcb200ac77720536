#include "chain/nic/queue.hpp"

namespace farside::chain::nic {

void Queue::refuse_head(wqe::Opcode opcode, std::size_t segments) {
  if (wqe::name(opcode).empty()) {
    refuse(Fault::Kind::kInvalidOpcode, "invalid opcode {:#04x}", static_cast<unsigned>(opcode));
  }
  refuse(Fault::Kind::kMalformed, "a {} cannot have {} segments", wqe::name(opcode), segments);
}

void Queue::piece_together(std::uint32_t blocks) {
  const std::uint32_t held = fetched_ - next_;
  if (blocks > held + fetchable()) {
    refuse(Fault::Kind::kMalformed, "the request has {} blocks, and only {} can be fetched", blocks,
           held + fetchable());
  }
  if (blocks > held) fetch(blocks - held);
  const std::uint32_t before_end = shape_.size - position(next_);
  if (blocks > before_end) {
    std::memcpy(&copy_[shape_.size * wqe::kBlockSize], copy_.data(),
                (blocks - before_end) * wqe::kBlockSize);
  }
}

}  // namespace farside::chain::nic
