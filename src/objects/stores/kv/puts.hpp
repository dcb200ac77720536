#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "objects/stores/kv/shard.hpp"

namespace farside::kv {

struct Put {
  Key key;
  std::string_view value;
};

/// Tries once for each put, with the round trips overlapped. The keys must differ. Returns the puts
/// that had no effect, because they lost a race, found no room in one extent, or met a record in
/// pieces.
std::vector<Put> try_puts(Node& node, std::span<Shard> shards, Scratch& scratch,
                          std::span<const Put> puts);

}  // namespace farside::kv
