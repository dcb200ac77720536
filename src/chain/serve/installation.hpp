#pragma once

#include <span>
#include <vector>

#include "chain/image.hpp"
#include "farside/chain/grant.hpp"
#include "farside/chain/program.hpp"

namespace farside::chain {

/// A program whose memories are bound to bytes. It keeps both alive for its instances.
class Installation {
 public:
  /// Throws UsageError unless there is one fitting grant for each memory, and no other.
  Installation(Program program, Grants grants);

  [[nodiscard]] const Image& image() const;

  /// In the order of the image's slots.
  [[nodiscard]] std::span<const std::span<std::byte>> slots() const { return slots_; }

 private:
  Program program_;
  Grants grants_;
  std::vector<std::span<std::byte>> slots_;
};

}  // namespace farside::chain
