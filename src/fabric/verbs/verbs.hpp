#pragma once

// The fabric for InfiniBand and RoCE. `VerbsEndpoint` turns operations into requests, `Connection`
// posts them to one peer, `Responder` holds the far ends, and port_choice.hpp picks the port.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"

namespace farside::fabric::verbs {

/// What a user may override; docs/fabrics.md has the ranges. The fabric chooses the rest.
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

/// This node's RDMA resources, from which the job decides whether to use the fabric.
struct Offer {
  std::vector<std::uint32_t> networks;  ///< Those that it has a port on, best first.
  std::uint32_t queue_pairs = 0;        ///< The least `max_qp` of those ports' devices.
  std::uint32_t connections = 0;        ///< About how many its memlock limit has room for.
};

/// Obeys the FARSIDE_VERBS_* variables. The offer has no networks if no port is usable. Throws
/// UsageError for a bad setting.
Offer offer();

/// Opens the best port on `network`, or on any, that the FARSIDE_VERBS_* variables allow. Asks no
/// peer. Throws UsageError for a bad setting, and ResourceError if there is no such port or it does
/// not work.
std::unique_ptr<Fabric> open(Control& control, std::optional<std::uint32_t> network);

/// The same with `settings`, and without reading the environment.
std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings);

}  // namespace farside::fabric::verbs
