#pragma once

// Chains: programs that are compiled to RDMA work requests. docs/chains.md is the guide.

#include "farside/chain/builder.hpp"
#include "farside/chain/call.hpp"
#include "farside/chain/grant.hpp"
#include "farside/chain/hash_table.hpp"
#include "farside/chain/lookup.hpp"
#include "farside/chain/program.hpp"
#include "farside/chain/runner.hpp"
#include "farside/chain/service.hpp"
#include "farside/chain/shared_memory.hpp"
