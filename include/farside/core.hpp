#pragma once

// The core API: all that objects are built from.

#include "farside/choose.hpp"
#include "farside/counters.hpp"
#include "farside/error.hpp"
#include "farside/expect.hpp"
#include "farside/job.hpp"
#include "farside/limits.hpp"
#include "farside/local.hpp"
#include "farside/node.hpp"
#include "farside/notifier.hpp"
#include "farside/object.hpp"
#include "farside/region.hpp"
#include "farside/remote.hpp"
#include "farside/thread.hpp"
#include "farside/types.hpp"
#include "farside/work.hpp"
