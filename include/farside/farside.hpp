#pragma once

// The whole public API.

#include "farside/check.hpp"
#include "farside/core.hpp"
#include "farside/objects/asymmetric_lock.hpp"
#include "farside/objects/atomic.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/group.hpp"
#include "farside/objects/heap.hpp"
#include "farside/objects/kv_store.hpp"
#include "farside/objects/lock_table.hpp"
#include "farside/objects/locks.hpp"
#include "farside/objects/owned_var.hpp"
#include "farside/objects/range_store.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "farside/objects/rome.hpp"
#include "farside/objects/sc_region.hpp"
#include "farside/objects/shared_var.hpp"
#include "farside/objects/state_table.hpp"
#include "farside/objects/topology.hpp"
#include "farside/objects/traffic_report.hpp"
#include "farside/objects/versioned.hpp"
