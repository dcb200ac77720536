#pragma once

#include <fmt/format.h>

#include <string_view>

#include "farside/error.hpp"
#include "farside/object.hpp"

namespace farside::detail {

inline void check_option(std::string_view store, std::string_view option, std::size_t value,
                         std::size_t least, std::size_t most) {
  if (value >= least && value <= most) return;
  throw UsageError(fmt::format("the {} of \"{}\" is {}; choose from {} to {}", option, store, value,
                               least, most));
}

[[noreturn]] inline void throw_too_long(const Object& store, std::string_view what,
                                        std::size_t size, std::size_t most) {
  throw UsageError(
      fmt::format("a {} of {} bytes is too long for \"{}\"; shorten it to {} bytes or fewer", what,
                  size, store.name(), most));
}

inline void check_size(const Object& store, std::string_view what, std::size_t size,
                       std::size_t most) {
  if (size > most) throw_too_long(store, what, size, most);
}

}  // namespace farside::detail
