#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace farside::fabric::verbs {

/// What a user may override; docs/fabrics.md has the ranges. What is unset is chosen.
struct Settings {
  std::optional<std::string> device = {};
  std::optional<int> port = {};
  std::optional<int> gid_index = {};
  std::optional<int> pkey_index = {};
  /// The network that the job has agreed on. No variable sets it.
  std::optional<std::uint32_t> network = {};
  /// Whether the port places requests in order. If unset, each queue pair is asked.
  std::optional<bool> in_order = {};

  // Upper bounds: the device, or the other end, may allow less.
  int mtu = 4096;
  int send_depth = 128;
  int inline_limit = 128;
  int read_depth = 16;

  int timeout = 20;  ///< A packet is sent again after 4.096 microseconds times 2 to this power.
  int service_level = 0;
  int traffic_class = 0;

  /// Where tickets and request numbers start. No variable sets it: it lets tests cross 2^32.
  std::uint64_t first_sequence = 0;
};

/// Reads the FARSIDE_VERBS_* variables. Throws UsageError.
Settings settings_from_environment();

}  // namespace farside::fabric::verbs
