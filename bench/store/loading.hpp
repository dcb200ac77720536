#pragma once

#include <farside/farside.hpp>

#include "workload.hpp"

namespace farside::cli::bench {

/// Room for `keys` records, with a twentieth to spare.
inline KvOptions options_for(Word keys, const Node& node) {
  constexpr Word kEntryBytes = 96;
  constexpr Word kForWritesUnderWay = 1 << 20;
  const Word entries = keys / node.size() * 21 / 20;
  return {.entries_per_host = entries,
          .bytes_per_host = entries * kEntryBytes + kForWritesUnderWay};
}

/// Puts this node's share of the records.
inline void load(KvStore& store, Word keys, const Node& node) {
  for (Word number = node.rank(); number < keys; number += node.size()) {
    const Record record(number);
    store.put(record.key(), record.value());
  }
}

}  // namespace farside::cli::bench
