#pragma once

#include <string_view>

namespace farside::cli {

/// Writes to standard output at once. Throws ResourceError if it cannot.
void print_now(std::string_view text);

/// Writes "place: message" to standard error. Control characters in `place` are escaped.
void complain(std::string_view place, std::string_view message);

}  // namespace farside::cli
