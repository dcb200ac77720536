#include "farside/objects/rome.hpp"
#include "objects/memory/rome/versions.hpp"

namespace farside {

RomePin& RomePin::operator=(RomePin&& other) noexcept {
  if (this == &other) return *this;
  release();
  versions_ = std::exchange(other.versions_, nullptr);
  state_ = other.state_;
  return *this;
}

void RomePin::read_base(std::size_t offset, std::span<std::byte> to, Where where) const {
  const Call call(versions().object(), "read_base", where, {offset, to.size()});
  detail::check_range(offset, to.size(), base_size());
  versions_->read(state_.slot, offset, to);
}

void RomePin::read_log(std::size_t offset, std::span<std::byte> to, Where where) const {
  const Call call(versions().object(), "read_log", where, {offset, to.size()});
  detail::check_range(offset, to.size(), log_size());
  versions_->read(state_.slot, rome::padded(base_size()) + offset, to);
}

RemoteSpan<std::byte> RomePin::remote_base() const {
  return versions().remote(state_.slot, 0, base_size());
}

RemoteSpan<std::byte> RomePin::remote_log() const {
  return versions().remote(state_.slot, rome::padded(base_size()), log_size());
}

LocalSpan<std::byte> RomePin::local_base() const {
  return versions().local(state_.slot, 0, base_size());
}

LocalSpan<std::byte> RomePin::local_log() const {
  return versions().local(state_.slot, rome::padded(base_size()), log_size());
}

void RomePin::release() noexcept {
  if (versions_ != nullptr) std::exchange(versions_, nullptr)->release(state_.slot, state_.is_held);
}

rome::Versions& RomePin::versions() const {
  if (versions_ == nullptr) {
    throw UsageError("this RomePin was released or moved from; pin the object again");
  }
  return *versions_;
}

}  // namespace farside
