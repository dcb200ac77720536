#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/system.hpp"
#include "fabric/endpoint.hpp"
#include "fabric/fabric.hpp"
#include "fabric/verbs/device.hpp"

namespace farside::fabric::verbs {

enum class Reach : std::uint8_t { kThisNode, kPeers };

/// Somebody's memory, registered. Throws ResourceError.
class Registration final : public Memory {
 public:
  Registration(const Device& device, std::span<std::byte> memory, Reach reach);

  /// The low half of its key is the lkey.
  [[nodiscard]] Place place() const override;
  [[nodiscard]] Window window() const;

 private:
  std::byte* address_;
  Handle<ibv_mr> region_;  ///< Null for no bytes.
};

/// Zeroed pages, which are unmapped only after they have been deregistered.
class Pages {
 public:
  Pages(const Device& device, std::size_t size, Reach reach)
      : Pages(device, base::Mapping(size), reach) {}
  Pages(const Device& device, base::Mapping mapping, Reach reach)
      : mapping_(std::move(mapping)),
        registration_(device, {mapping_.data(), mapping_.size()}, reach) {}

  [[nodiscard]] Place place() const { return registration_.place(); }
  [[nodiscard]] Window window() const { return registration_.window(); }

 private:
  base::Mapping mapping_;
  Registration registration_;
};

}  // namespace farside::fabric::verbs
