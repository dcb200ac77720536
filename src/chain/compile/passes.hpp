#pragma once

// The passes that turn a basic block into a queue, in their order. See docs/chain-internals.md.
//
// Block i runs on queue i, and counts its completions on completion queue i. The receive queue
// comes after them all.

#include <cstddef>
#include <cstdint>

#include "chain/compile/code.hpp"
#include "chain/compile/flow.hpp"
#include "chain/compile/layout.hpp"

namespace farside::chain::compiler {

/// Throws CompileError if a program of so many requests is too large.
void check_size(std::size_t requests, const CompileOptions& options);

/// Turns steps into requests, and into the moves that give those their operands.
[[nodiscard]] Lowered lower(const Flow& flow, BlockId id, Layout& layout,
                            const CompileOptions& options);

/// Puts everything in the earliest phase that its hazards allow, and chooses the orderings. Some
/// phase before the last always starts with a doorbell, for recycle().
[[nodiscard]] Lap order(const Lowered& block, const Layout& layout, const TestOptions& testing);

/// Adds the WAITs and ENABLEs between phases, and what gives each its index for the next lap.
void recycle(Lap& lap, BlockId id, Layout& layout);

/// Turns the phase's moves into as few scattering READs as it can.
void pack(Phase& phase);

/// Appends the queue to `out`, and sets its counters. All private data must have its place.
void encode(Lap lap, Address jump_counter, const TestOptions& testing, Compiled& out);

/// Appends the receive queue, which completes the image.
void encode_receive_queue(Span arguments, const TestOptions& testing, Compiled& out);

}  // namespace farside::chain::compiler
