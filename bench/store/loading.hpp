#pragma once

#include <farside/farside.hpp>

#include "workload.hpp"

namespace farside::cli::bench {

/// Room for `keys` records, with a twentieth to spare.
inline KvOptions options_for(Word keys, Word hosts) {
  constexpr Word kEntryBytes = 96;
  constexpr Word kForWritesUnderWay = 1 << 20;
  const Word entries = keys / hosts * 21 / 20;
  return {.entries_per_host = entries,
          .bytes_per_host = entries * kEntryBytes + kForWritesUnderWay,
          .inline_bytes = kKeyBytes + kValueBytes};
}

/// Puts one of some equal shares of the records.
inline void load(KvStore& store, Word keys, Word share, Word shares) {
  for (Word number = share; number < keys; number += shares) {
    const Record record(number);
    store.put(record.key(), record.value());
  }
}

}  // namespace farside::cli::bench
