#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace farside::runtime {

/// What a node tells the others about itself, so that all of them choose the same fabric.
struct Card {
  std::string host_name;
  std::string host_id;  ///< The running kernel, the network and process namespaces, and the user.
  std::string forced;   ///< The fabric that this node was told to use, if any.
  std::vector<std::string> usable;  ///< The fabrics that it could use.

  /// Whether the two can map each other's memory. Clones of a virtual machine differ only in name.
  [[nodiscard]] bool shares_host_with(const Card& other) const {
    return host_id == other.host_id && host_name == other.host_name;
  }
};

/// Looks for RDMA devices only if the job `may_span_hosts` and nothing is forced. Throws UsageError
/// if this build lacks the forced fabric.
Card own_card(const std::string& forced, bool may_span_hosts);

std::string encode(const Card& card);

/// Throws Error unless `encode` made the bytes.
Card decode_card(std::string_view bytes);

}  // namespace farside::runtime
