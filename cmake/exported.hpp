// The library is compiled with hidden symbols, and each of its units starts with this header. So
// the shared library exports what the public headers declare, and nothing else.

#pragma once

// clang-tidy sees each unit without it, so that a missing include is an error.
#ifndef __clang_analyzer__

// Their own symbols stay hidden. They are here to be precompiled.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>

// The public headers name these classes without defining them. A class takes its visibility from
// its first declaration.
// clang-format off
namespace farside::chain { struct Compiled; }
namespace farside::chain::source { class TreeBuilder; struct Expression; struct Tree; }
namespace farside::core { class Attached; class Backend; class Notifying; class Ownership; class Running; }
namespace farside::heaps { class Arenas; }
namespace farside::kv { class Shards; }
namespace farside::range { class Partitions; }
namespace farside::rome { class Versions; }
namespace farside::rpc { class Client; class Server; struct PendingCall; }
// clang-format on

#pragma GCC visibility push(default)
#include "farside/chain.hpp"
#include "farside/farside.hpp"
#include "farside/spec.hpp"
#pragma GCC visibility pop

#endif
