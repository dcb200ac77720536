#pragma once

// Registered memory, and the limit on how much of it a process may lock.

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/system.hpp"
#include "fabric/endpoint.hpp"
#include "fabric/fabric.hpp"
#include "fabric/verbs/device.hpp"

namespace farside::fabric::verbs {

/// Raises the soft limit on locked memory to the hard one.
void raise_memlock_limit();

/// The bytes that this process may lock. Nothing if there is no limit, or it is exempt.
std::optional<std::size_t> memlock_limit();

/// Throws ResourceError for an action that had to lock about `wanted` bytes in memory. If
/// RLIMIT_MEMLOCK can be the cause, it gives the bytes, the limit and the remedy.
[[noreturn]] void throw_lock_error(std::string_view action, std::size_t wanted, int error = errno);

/// Whether only this node's requests may use a registration, or its peers' too, and whether their
/// writes may then land in any order.
enum class Access : std::uint8_t { kLocal, kRemote, kRemoteRelaxed };

/// What a peer's `Fabric::import` needs to make that window.
std::string describe(Window window, bool is_relaxed);

/// Registers memory that it does not own. Throws ResourceError.
class Registration final : public Memory {
 public:
  Registration(const Device& device, std::span<std::byte> memory, Access access_by);

  /// The low half of its key is the lkey.
  [[nodiscard]] Place place() const override;
  [[nodiscard]] Window window() const;

 private:
  std::byte* address_;
  Handle<ibv_mr> region_;  ///< Null for no bytes.
};

/// Owns zeroed, registered pages, and unmaps them only after they have been deregistered.
class RegisteredPages {
 public:
  RegisteredPages(const Device& device, std::size_t size, Access access_by)
      : RegisteredPages(device, base::Mapping(size), access_by) {}
  RegisteredPages(const Device& device, base::Mapping mapping, Access access_by)
      : mapping_(std::move(mapping)),
        registration_(device, {mapping_.data(), mapping_.size()}, access_by) {}

  [[nodiscard]] Place place() const { return registration_.place(); }
  [[nodiscard]] Window window() const { return registration_.window(); }

  /// Registers the pages a second time, on first use. `place` keeps the first registration, so the
  /// results of this node's own gets stay in order.
  [[nodiscard]] Window relaxed_window(const Device& device) {
    if (!relaxed_)
      relaxed_.emplace(device, std::span(mapping_.data(), mapping_.size()), Access::kRemoteRelaxed);
    return relaxed_->window();
  }

 private:
  base::Mapping mapping_;
  Registration registration_;
  std::optional<Registration> relaxed_;
};

/// One thread's registered memory for data that starts or ends in ordinary memory: a ring of
/// blocks, each of which is used again when the NIC has finished with all of it.
class Staging {
  static constexpr std::size_t kBlocks = 4;
  static constexpr std::size_t kBlockBytes = std::size_t{16} * 1024;
  static constexpr std::size_t kScratchBytes = 64;

 public:
  /// The most that `take` gives at once.
  static constexpr std::size_t kLargest = kBlockBytes - kScratchBytes - sizeof(Word);

  /// The requests that use a block.
  struct Users {
    Ticket last = 0;
    PeerMask peers = 0;
  };

  explicit Staging(const Device& device)
      : pages_(device, kBlocks * kBlockBytes, Access::kLocal), start_(pages_.place()) {}

  /// A word for results that nobody looks at.
  [[nodiscard]] Place scratch() const { return start_; }

  [[nodiscard]] bool fits(std::size_t size) const {
    return used_ + sizeof(Word) + size <= kBlockBytes;
  }

  /// These requests must be done before `next_block` is called.
  [[nodiscard]] Users users_of_next_block() const { return users_[(block_ + 1) % kBlocks]; }

  void next_block() {
    block_ = (block_ + 1) % kBlocks;
    users_[block_] = {};
    used_ = kScratchBytes;
  }

  /// Room for one request, which must fit. It is aligned as `far` is, so that words stay whole.
  Place take(Ticket ticket, Target far, std::size_t size) {
    const std::size_t offset = used_ + far.address % sizeof(Word);
    used_ = base::round_up(offset + size, sizeof(Word));
    users_[block_] = {ticket, users_[block_].peers | mask_of(far.rank)};
    return start_ + (block_ * kBlockBytes + offset);
  }

 private:
  RegisteredPages pages_;
  Place start_;
  std::array<Users, kBlocks> users_ = {};
  std::size_t block_ = 0;
  std::size_t used_ = kScratchBytes;
};

}  // namespace farside::fabric::verbs
