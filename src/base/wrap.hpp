#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace farside::base {

/// Breaks a sentence at spaces into lines of at most `width` bytes. A longer word stays whole.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

}  // namespace farside::base
