#pragma once

#include <functional>
#include <span>

#include "objects/stores/kv/shard.hpp"

namespace farside::kv {

/// Receives each search as it ends, with the number of its key. What it posts joins a Batch.
using SearchVisitor = std::function<void(std::size_t number, const Search& search)>;

/// Searches for all the keys, with their round trips overlapped.
void search_many(Node& node, std::span<Shard> shards, Scratch& scratch, std::span<const Key> keys,
                 Goal goal, const SearchVisitor& visit);

}  // namespace farside::kv
