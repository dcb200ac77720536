#include "fabric/verbs/memory.hpp"

#include "fabric/verbs/memlock.hpp"

namespace farside::fabric::verbs {

Registration::Registration(const Device& device, std::span<std::byte> memory, Reach reach)
    : address_(memory.data()) {
  if (memory.empty()) return;
  // Never IBV_ACCESS_RELAXED_ORDERING: it would let a flag land before its data.
  unsigned access = IBV_ACCESS_LOCAL_WRITE;
  if (reach == Reach::kPeers) access |= kRemoteAccess;
  region_.reset(ibv_reg_mr(device.domain(), memory.data(), memory.size(), access));
  if (!region_) throw_lock_error("register memory", memory.size());
}

Place Registration::place() const {
  constexpr detail::Key kNotZero = detail::Key{1} << 32;  // 0 is a valid lkey
  return {address_, kNotZero | (region_ ? region_->lkey : 0)};
}

Window Registration::window() const {
  return {reinterpret_cast<std::uintptr_t>(address_), region_ ? region_->rkey : 0};
}

}  // namespace farside::fabric::verbs
