#pragma once

#include <string>
#include <string_view>

namespace farside::base {

/// `text` with each control character as "\x1b", so that it stays one line of text on a terminal.
std::string printable(std::string_view text);

}  // namespace farside::base
