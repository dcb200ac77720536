#pragma once

// Who has a segment mapped. A tenant locks a byte of the segment's file, whose offset spells its
// rank and its process id. The lock belongs to the open file, so the kernel drops it exactly when
// the mapping goes. An owner that holds all of a rank's bytes therefore knows that the rank has no
// mapping, and can make none.

#include <functional>

#include "base/system.hpp"
#include "farside/types.hpp"

namespace farside::fabric::shm {

/// Call it before mapping `file`. False if `rank` is locked out.
bool move_in(const base::Descriptor& file, Rank rank);

/// For the owner. False while `rank` has the file mapped.
bool try_lock_out(const base::Descriptor& file, Rank rank);

/// Kills the process in which `rank` has the file mapped, unless that is this one. Nothing else
/// takes a mapping from a process that does not run. Calls `before` first.
void end_tenant(const base::Descriptor& file, Rank rank, const std::function<void()>& before);

}  // namespace farside::fabric::shm
