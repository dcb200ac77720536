#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "fabric/verbs/memory.hpp"

namespace farside::fabric::verbs {

/// Registers ever longer prefixes of some pages. A peer may hold the key of any of them, so they
/// all stay. Each is twice the one before if there is room for that. Thread-safe.
class Prefixes {
 public:
  struct Registered {
    Registered(const Device& device, std::span<std::byte> pages, Access access_by)
        : registration(device, pages, access_by), size(pages.size()) {}

    Registration registration;
    std::size_t size;
  };

  Prefixes(const Device& device, std::span<std::byte> pages, Access access_by)
      : device_(device), pages_(pages), access_(access_by) {}

  /// One that has at least `size` bytes. It takes no lock if there is one. Throws ResourceError.
  const Registered& covering(std::size_t size);

 private:
  const Registered& add(std::size_t size);

  const Device& device_;
  std::span<std::byte> pages_;
  Access access_;
  std::mutex mutex_;
  std::deque<Registered> all_;
  std::atomic<const Registered*> longest_ = nullptr;
};

/// A mapping that is registered only as far as somebody has reached into it.
class VerbsReservation final : public Reservation {
 public:
  VerbsReservation(const Device& device, base::Mapping mapping)
      : mapping_(std::move(mapping)),
        ordered_(device, {mapping_.data(), mapping_.size()}, Access::kRemote),
        relaxed_(device, {mapping_.data(), mapping_.size()}, Access::kRemoteRelaxed) {}

  [[nodiscard]] std::byte* address() const override { return mapping_.data(); }
  [[nodiscard]] std::string descriptor(bool is_relaxed) override;
  [[nodiscard]] detail::Key key_up_to(const std::byte* end) override;

  /// A window onto at least the first `size` bytes. Throws ResourceError.
  [[nodiscard]] Prefix extend(std::size_t size, bool is_relaxed);

 private:
  base::Mapping mapping_;
  Prefixes ordered_;
  Prefixes relaxed_;
};

}  // namespace farside::fabric::verbs
