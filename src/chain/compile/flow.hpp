#pragma once

// The control-flow graph of a chain.

#include <cstddef>
#include <vector>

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

}  // namespace farside::chain::compiler
