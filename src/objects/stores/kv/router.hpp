#pragma once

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

  static std::string key_for(Rank owner, std::string_view name);

  [[nodiscard]] const Ranks& hosts() const { return hosts_; }

  /// An index into `hosts()`, from bits 8 to 31 of the key's hash.
  [[nodiscard]] std::size_t shard_of(std::string_view key, Word hash) const {
    const Word bits = (hash >> 8) & 0xff'ffff;
    return topology_ ? follow(*topology_, key, bits) : spread(bits);
  }

 private:
  [[nodiscard]] std::size_t spread(Word bits) const { return bits * hosts_.size() >> 24; }
  [[nodiscard]] std::size_t follow(const Topology& topology, std::string_view key, Word bits) const;

  Ranks hosts_;
  std::optional<Topology> topology_;
};

}  // namespace farside::kv
