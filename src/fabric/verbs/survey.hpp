#pragma once

// This machine's RDMA devices, as plain data.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace farside::fabric::verbs {

/// One entry of a port's address table.
struct GidInfo {
  enum class Type : std::uint8_t { kInfiniBand, kRoceV1, kRoceV2 };

  int index = 0;
  Type type = Type::kInfiniBand;
  std::array<std::uint8_t, 16> bytes = {};
};

struct PortInfo {
  int number = 1;
  bool active = true;
  bool ethernet = false;
  bool needs_grh = false;  ///< Packets carry a global route header: always so on Ethernet.
  std::uint16_t lid = 0;
  int mtu = 4096;
  std::uint32_t max_message = std::uint32_t{1} << 30;
  std::vector<GidInfo> gids = {};  ///< The table, less its holes.
};

struct DeviceInfo {
  enum class Family : std::uint8_t { kCard, kSoftRoce, kIwarp, kEfa, kOther };

  std::string name;
  Family family = Family::kCard;
  std::string error = {};  ///< Why it could not be examined, if so.
  bool atomics = true;
  int send_depth = 16384;
  int read_depth = 16;  ///< Reads and atomics in flight on a queue pair, in either direction.
  std::vector<PortInfo> ports = {};
};

/// Empty if the kernel has no RDMA support.
std::vector<DeviceInfo> survey();

}  // namespace farside::fabric::verbs
