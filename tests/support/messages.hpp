#pragma once

#include <cstddef>
#include <vector>

namespace farside::testing {

/// `size` bytes that differ from place to place, and from those of nearby numbers.
inline std::vector<std::byte> message_of(std::size_t number, std::size_t size) {
  std::vector<std::byte> message(size);
  for (std::size_t index = 0; index < size; ++index) {
    message[index] = static_cast<std::byte>(1 + (31 * number + index) % 251);
  }
  return message;
}

}  // namespace farside::testing
