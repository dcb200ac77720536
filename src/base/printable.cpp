#include "base/printable.hpp"

#include <fmt/core.h>

namespace farside::base {

std::string printable(std::string_view text) {
  std::string result;
  unsigned char previous = 0;
  for (const unsigned char byte : text) {
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else if (previous == 0xc2 && byte >= 0x80 && byte < 0xa0) {  // U+0080 to U+009F, in UTF-8
      result.pop_back();
      result += fmt::format("\\u{:04x}", byte);
    } else {
      result += static_cast<char>(byte);
    }
    previous = byte;
  }
  return result;
}

}  // namespace farside::base
