#pragma once

#include <cstddef>

namespace farside::base {

/// Which side of a copy is network memory, which others may touch meanwhile.
enum class Shared : unsigned char { kSource, kDestination, kBoth };

/// As memcpy, but each aligned word of a shared side is accessed once and in one piece.
void copy_words(void* to, const void* from, std::size_t size, Shared shared);

}  // namespace farside::base
