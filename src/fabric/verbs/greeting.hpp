#pragma once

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
  Address gid = {};
  std::uint16_t pkey = 0;  ///< On InfiniBand.
  bool needs_grh = false;
  int mtu = 0;
  int read_depth = 0;
  std::uint32_t max_message = 0;

  // From the responder.
  Window flush_word = {};  ///< A word that is there to be read, or added to.
  bool ready = false;      ///< Its queue pair is connected.
  bool in_order = false;   ///< Once it is ready: it places writes in order.
};

std::string encode(const Greeting& greeting);
Greeting decode(std::string_view message);

}  // namespace farside::fabric::verbs
