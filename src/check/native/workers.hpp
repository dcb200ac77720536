#pragma once

#include "check/native/explore.hpp"

namespace farside::checker {

/// Like `explore`, but `options.jobs` forked processes share the search while this one waits.
void explore_with_workers(const Task& task, CheckReport& report);

}  // namespace farside::checker
