#pragma once

#include <array>
#include <string>

#include "farside/objects/rome.hpp"
#include "farside/region.hpp"
#include "objects/stores/range/levels.hpp"

namespace farside::range {

/// Where the current runs lie. A remote reader fetches this beside its pin, so that it can ask for
/// a new manifest and new indexes at once. Hints may be of any age: a wrong one only costs a trip.
using Hints = std::array<RunPlace, kMaxLevels>;

/// The network memory of one partition that readers use.
struct Memory {
  Memory(const Object& store, const std::string& part, Rank home, const RangeOptions& options,
         Where where)
      : node(store.node()),
        host(home),
        log_bytes(options.log_bytes),
        levels(options),
        rome(node, store.part(part),
             {.host = host,
              .base_capacity = levels.size() * sizeof(Run),
              .log_capacity = log_bytes,
              .versions = options.versions,
              .participants = store.participants()},
             where),
        runs(store, part + "-runs", levels.words(), {.hosts = {host}}, where),
        hints(store, part + "-hints", levels.size(), {.hosts = {host}}, where) {}

  [[nodiscard]] bool is_local() const { return host == node.rank(); }

  Node& node;
  Rank host;
  std::size_t log_bytes;
  Levels levels;
  RawRome rome;  ///< Its base is a Manifest, and its log holds entries; tombstones are marked.
  Region<Word> runs;
  Region<RunPlace> hints;
};

}  // namespace farside::range
