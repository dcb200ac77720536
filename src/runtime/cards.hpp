#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/verbs/verbs.hpp"

namespace farside::runtime {

/// What a node tells the others about itself, so that all of them choose the same fabric.
struct Card {
  std::string host_name;
  std::string host_id;  ///< A digest of `base::host_identity`.
  std::string forced;   ///< The fabric that this node was told to use, if any.
  bool has_ofi = true;  ///< In its build.
  fabric::verbs::Offer rdma = {};

  /// Whether the two can map each other's memory. Clones of a virtual machine differ only in name.
  [[nodiscard]] bool shares_host_with(const Card& other) const {
    return host_id == other.host_id && host_name == other.host_name;
  }
};

/// A card names no more RDMA networks than this, so that it takes at most 256 bytes.
inline constexpr std::size_t kMaxNetworks = 28;

/// Looks for RDMA devices only if the job `may_span_hosts` and no other fabric is forced. Throws
/// UsageError if this build lacks the forced fabric.
Card own_card(const std::string& forced, bool may_span_hosts);

std::string encode(const Card& card);

/// Throws Error unless `encode` made the bytes.
Card decode_card(std::string_view bytes);

}  // namespace farside::runtime
