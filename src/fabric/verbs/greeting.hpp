#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "fabric/fabric.hpp"
#include "fabric/verbs/choice.hpp"

namespace farside::fabric::verbs {

/// What one end of a connection tells the other.
struct Greeting {
  std::uint32_t queue_pair = 0;
  std::uint32_t first_packet = 0;
  std::uint16_t lid = 0;
  GidKind gid_kind = GidKind::kInfiniBand;
  std::array<std::uint8_t, 16> gid = {};
  bool needs_grh = false;
  int mtu = 0;
  int read_depth = 0;
  std::uint32_t max_message = 0;
  Window flush_word = {};  ///< From the responder: a word that is there to be read.
};

std::string encode(Greeting greeting);
Greeting decode(std::string_view message);

}  // namespace farside::fabric::verbs
