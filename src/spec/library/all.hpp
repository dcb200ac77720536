#pragma once

#include "farside/spec/library.hpp"

namespace farside::spec {

/// Each is made on first use. Checked threads would race for that, and the race would be explored.
inline void make_all_specifications() {
  for (const auto specification :
       {barrier, weak_lock, node_lock, strong_lock, asymmetric_lock, lock_table, ring_buffer,
        shared_var, owned_var, state_table, atomic, versioned, sc_region, group}) {
    specification();
  }
}

}  // namespace farside::spec
