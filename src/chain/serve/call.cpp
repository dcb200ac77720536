#include "farside/chain/call.hpp"

#include <fmt/format.h>

#include <cstring>

namespace farside::chain {

Word word_of(std::span<const std::byte> reply, std::size_t index) {
  if (index >= reply.size() / sizeof(Word)) {
    throw RangeError(fmt::format("a reply of {} bytes has no word {}", reply.size(), index));
  }
  Word word = 0;
  std::memcpy(&word, &reply[index * sizeof(Word)], sizeof(Word));
  return word;
}

}  // namespace farside::chain
