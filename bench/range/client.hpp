#pragma once

#include <farside/farside.hpp>
#include <farside/objects/range_store.hpp>

#include "scans.hpp"

namespace farside::cli::bench {

/// One partition on node 1, with room for `keys` records.
inline RangeOptions range_options_for(Word keys) {
  return {.hosts = {1},
          .bytes_per_partition = keys * (kKeyBytes + kValueBytes + RangeStore::kEntryOverhead)};
}

inline void perform(RangeStore& store, const Step& step) {
  if (step.length == 0) return store.put(step.record.key(), step.record.value());
  ScanAudit audit(step);
  store.for_each({.from = step.record.key(), .limit = step.length},
                 [&](std::string_view key, std::string_view value) { audit.see(key, value); });
  audit.finish();
}

}  // namespace farside::cli::bench
