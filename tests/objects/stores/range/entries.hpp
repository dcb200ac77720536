#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "farside/objects/barrier.hpp"
#include "farside/objects/range_store.hpp"
#include "support/jobs.hpp"

namespace farside::testing::ranges {

using Entries = RangeStore::Entries;

constexpr std::size_t kPageBytes = 4096;  ///< By default.

inline bool is_on_shm() { return scaled(1000) == 1000; }

/// Eight digits, which sort as their numbers do.
inline std::string padded(std::size_t number) {
  return std::to_string(100'000'000 + number).substr(1);
}

/// A store that compacts every few writes, and has a few entries in a page.
inline RangeOptions cramped(std::vector<std::string> splits = {}, Ranks hosts = {}) {
  return {.splits = std::move(splits),
          .hosts = std::move(hosts),
          .bytes_per_partition = 1 << 16,
          .log_bytes = 256,
          .index_spacing = 6};
}

/// The entries of the numbers from `from` up to `before`. A value is its key and then `suffix`.
inline Entries numbered(std::size_t from, std::size_t before, const std::string& suffix = "") {
  Entries entries;
  entries.reserve(before - from);
  for (; from < before; ++from) entries.emplace_back(padded(from), padded(from) + suffix);
  return entries;
}

inline void put_all(RangeStore& store, const Entries& entries) {
  for (const auto& [key, value] : entries) store.put(key, value);
}

/// Runs `body` on the host of a store, and on the other node of another.
inline void on_host_and_remotely(const RangeOptions& options,
                                 const std::function<void(RangeStore&)>& body) {
  for (const Rank caller : {0, 1}) {
    run_nodes(2, [&](Node& node) {
      SCOPED_TRACE(caller == 0 ? "on the host" : "on another node");
      RangeStore store(node, "store", options);
      if (node.rank() == caller) body(store);
    });
  }
}

}  // namespace farside::testing::ranges
