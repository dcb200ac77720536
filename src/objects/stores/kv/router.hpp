#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "farside/objects/topology.hpp"

namespace farside::kv {

/// Which host holds a key. It depends on the key alone, so every node finds the same one.
class Router {
 public:
  /// `hosts` ascend, and include those of `topology`.
  Router(Ranks hosts, std::optional<Topology> topology)
      : hosts_(std::move(hosts)), topology_(std::move(topology)) {}

  static std::string key_for(Rank owner, std::string_view name) {
    return std::string(1, '@').append(std::to_string(owner)).append(1, '/').append(name);
  }

  [[nodiscard]] const Ranks& hosts() const { return hosts_; }

  /// An index into `hosts()`, from bits 8 to 31 of the key's hash.
  [[nodiscard]] std::size_t shard_of(std::string_view key, Word hash) const {
    const Word bits = (hash >> 8) & 0xff'ffff;
    const std::optional<Rank> owner = topology_ ? owner_of(key, topology_->size()) : std::nullopt;
    if (!owner) return bits * hosts_.size() >> 24;
    const Rank host = topology_->place(*owner, bits);
    return static_cast<std::size_t>(std::ranges::lower_bound(hosts_, host) - hosts_.begin());
  }

 private:
  /// Any bytes are a valid key, so one that names no node of the job just has no owner.
  static std::optional<Rank> owner_of(std::string_view key, Rank size) {
    if (!key.starts_with('@')) return std::nullopt;
    const char* end = key.data() + key.size();
    unsigned owner = 0;
    const auto [rest, error] = std::from_chars(key.data() + 1, end, owner);
    if (error != std::errc() || rest == end || *rest != '/') return std::nullopt;
    if (std::cmp_greater_equal(owner, size)) return std::nullopt;
    return static_cast<Rank>(owner);
  }

  Ranks hosts_;
  std::optional<Topology> topology_;
};

}  // namespace farside::kv
