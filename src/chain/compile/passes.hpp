#pragma once

// The passes, in their order: from a tree to basic blocks, and from each block to a queue.
// See docs/chain-internals.md.
//
// Block i runs on queue i, and counts its completions on completion queue i. The receive queue
// comes after them all.

#include <cstddef>
#include <vector>

#include "chain/compile/code.hpp"
#include "chain/compile/layout.hpp"
#include "chain/source/tree.hpp"

namespace farside::chain::compiler {

using BlockId = std::size_t;

/// The block that receives a call. A reply is followed by a jump to it, which re-arms the chain.
inline constexpr BlockId kEntry = 0;

/// A Copy, an Add or a Reply; or an If, with those statements of its arms that run in line.
struct Step {
  const source::Statement* statement = nullptr;
  std::vector<const source::Statement*> equal{};
  std::vector<const source::Statement*> different{};
};

/// Steps that always run together. If it has two successors, its last step is the If that chooses.
struct BasicBlock {
  std::vector<Step> steps{};
  BlockId equal = kEntry;
  BlockId different = kEntry;

  [[nodiscard]] bool branches() const { return equal != different; }
  void jump_to(BlockId target) { equal = different = target; }
};

/// The blocks, by BlockId. They point into the tree, which must outlive them.
using Flow = std::vector<BasicBlock>;

/// Cuts the tree into basic blocks, and unrolls the loops that ask for it.
[[nodiscard]] Flow flow_of(const source::Tree& tree);

/// Makes a call pass through fewer blocks, since each has a queue to recycle.
void simplify(Flow& flow);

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
