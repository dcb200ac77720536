#pragma once

#include "farside/spec/library.hpp"

namespace farside::spec {

/// Builds the shipped specifications before a check. Each is a static that is built on first use,
/// and checked threads would otherwise race to build it, which would add executions.
inline void make_all_specifications() {
  for (const auto specification :
       {barrier, weak_lock, node_lock, strong_lock, asymmetric_lock, lock_table, ring_buffer,
        shared_var, owned_var, state_table, atomic, versioned, sc_region, group}) {
    specification();
  }
}

}  // namespace farside::spec
