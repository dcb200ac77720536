#pragma once

#include <bit>
#include <optional>

#include "farside/region.hpp"

namespace farside::allocator {

/// Network memory for the results of gets and atomics, which grows to what its thread needs.
class Results {
 public:
  /// What it gave before must no longer be in use.
  [[nodiscard]] LocalSpan<Word> take(Node& node, std::size_t words) {
    if (!buffer_ || buffer_->size() < words) buffer_.emplace(node, std::bit_ceil(words));
    return buffer_->local_span().subspan(0, words);
  }

 private:
  std::optional<Buffer<Word>> buffer_;
};

}  // namespace farside::allocator
