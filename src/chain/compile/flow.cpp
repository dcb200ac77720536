#include "chain/compile/passes.hpp"

#include <algorithm>

namespace farside::chain::compiler {
namespace {

/// Cuts a tree of statements into basic blocks.
class FlowBuilder {
 public:
  Flow cut(const source::Block& body) && {
    append(body, kEntry);
    return std::move(flow_);
  }

 private:
  BlockId new_block() {
    flow_.emplace_back();
    return flow_.size() - 1;
  }

  /// Ends the current block with a jump, and goes on in `next`.
  void jump(BlockId target, BlockId next) {
    flow_[current_].jump_to(target);
    current_ = next;
  }

  void append(const source::Block& body, BlockId loop_exit) {
    for (const source::Statement& statement : body) {
      const auto& action = statement.action;
      if (const auto* loop = std::get_if<source::Loop>(&action)) {
        append_loop(*loop);
      } else if (std::holds_alternative<source::Break>(action)) {
        jump(loop_exit, new_block());
      } else {
        flow_[current_].steps.push_back({&statement});
        if (const auto* test = std::get_if<source::If>(&action)) append_arms(*test, loop_exit);
        if (std::holds_alternative<source::Reply>(action)) jump(kEntry, new_block());
      }
    }
  }

  void append_arms(const source::If& test, BlockId loop_exit) {
    const BlockId equal = new_block();
    const BlockId different = new_block();
    const BlockId join = new_block();
    flow_[current_].equal = equal;
    flow_[current_].different = different;
    current_ = equal;
    append(test.equal, loop_exit);
    jump(join, different);
    append(test.different, loop_exit);
    jump(join, join);
  }

  void append_loop(const source::Loop& loop) {
    const BlockId head = new_block();
    const BlockId exit = new_block();
    jump(head, head);
    append(loop.body, exit);
    for (std::size_t lap = 1; lap < loop.unrolled; ++lap) append(loop.body, exit);
    jump(loop.unrolled == 0 ? head : exit, exit);
  }

  Flow flow_ = Flow(1);
  BlockId current_ = kEntry;
};

}  // namespace

Flow flow_of(const source::Tree& tree) { return FlowBuilder().cut(tree.body); }

namespace {

constexpr std::size_t kMaxGuarded = 3;  ///< The most statements of an If that run in line.
constexpr std::size_t kMaxCopied = 12;  ///< Steps that a block may copy to save itself a jump.

/// Points each edge past the empty blocks that it leads through.
void skip_empty_blocks(Flow& flow) {
  const auto destination = [&](BlockId id) {
    std::vector<BlockId> path;
    // The bound ends the walk in a loop with no body.
    while (id != kEntry && flow[id].steps.empty() && flow[id].equal != id &&
           path.size() < flow.size()) {
      path.push_back(id);
      id = flow[id].equal;
    }
    for (const BlockId passed : path) flow[passed].jump_to(id);
    return id;
  };
  for (BasicBlock& block : flow) {
    block.equal = destination(block.equal);
    block.different = destination(block.different);
  }
}

/// How many edges from reachable blocks lead to each block. The arrival of a call counts as one.
std::vector<std::size_t> count_predecessors(const Flow& flow) {
  std::vector<std::size_t> predecessors(flow.size());
  for (std::vector<BlockId> edges{kEntry}; !edges.empty();) {
    const BlockId id = edges.back();
    edges.pop_back();
    if (predecessors[id]++ > 0) continue;
    edges.push_back(flow[id].equal);
    if (flow[id].branches()) edges.push_back(flow[id].different);
  }
  return predecessors;
}

void drop_unreachable_blocks(Flow& flow) {
  const std::vector<std::size_t> predecessors = count_predecessors(flow);
  std::vector<BlockId> renamed(flow.size());
  Flow kept;
  for (BlockId id = 0; id < flow.size(); ++id) {
    renamed[id] = kept.size();
    if (predecessors[id] > 0) kept.push_back(std::move(flow[id]));
  }
  for (BasicBlock& block : kept) {
    block.equal = renamed[block.equal];
    block.different = renamed[block.different];
  }
  flow = std::move(kept);
}

/// The only successor of block `id`, if there is one whose steps could be appended to that block.
const BasicBlock* sole_successor(const Flow& flow, BlockId id) {
  const BlockId next = flow[id].equal;
  const bool is_endless = !flow[next].branches() && flow[next].equal == next;
  return flow[id].branches() || next == kEntry || is_endless ? nullptr : &flow[next];
}

void append_block(BasicBlock& block, const BasicBlock& next) {
  block.steps.insert(block.steps.end(), next.steps.begin(), next.steps.end());
  block.equal = next.equal;
  block.different = next.different;
}

/// Appends each block that has only one predecessor to it, unless that predecessor branches.
void merge_blocks(Flow& flow) {
  std::vector<std::size_t> predecessors = count_predecessors(flow);
  for (BlockId id = 0; id < flow.size(); ++id) {
    while (predecessors[id] > 0 && sole_successor(flow, id) != nullptr &&
           predecessors[flow[id].equal] == 1) {
      predecessors[flow[id].equal] = 0;
      append_block(flow[id], flow[flow[id].equal]);
    }
  }
  drop_unreachable_blocks(flow);
}

/// Replaces a jump to a short block by a copy of it. A `while` thus gets its test at the end of its
/// body, and runs in one queue.
void copy_short_blocks(Flow& flow) {
  for (BlockId id = 0; id < flow.size(); ++id) {
    const std::size_t most = flow[id].steps.size() + kMaxCopied;
    while (const BasicBlock* next = sole_successor(flow, id)) {
      if (flow[id].steps.size() + next->steps.size() > most) break;
      append_block(flow[id], *next);
    }
  }
  drop_unreachable_blocks(flow);
}

/// Moves the arms of `block`'s If in line, if they are short and straight and meet at `join`.
bool guard_arms(const Flow& flow, BasicBlock& block, BlockId join) {
  Step test = block.steps.back();
  const auto take = [&](BlockId id, std::vector<const source::Statement*>& arm) {
    if (id == join) return true;
    if (id == kEntry || flow[id].branches() || flow[id].equal != join) return false;
    return std::ranges::all_of(flow[id].steps, [&](const Step& step) {
      arm.push_back(step.statement);
      return test.equal.size() + test.different.size() <= kMaxGuarded &&
             !std::holds_alternative<source::If>(step.statement->action);
    });
  };
  if (!take(block.equal, test.equal) || !take(block.different, test.different)) return false;
  block.steps.back() = std::move(test);
  block.jump_to(join);
  return true;
}

void guard_short_arms(Flow& flow) {
  for (BasicBlock& block : flow) {
    if (!block.branches()) continue;
    for (const BlockId join : {block.equal, block.different, flow[block.equal].equal}) {
      if (guard_arms(flow, block, join)) break;
    }
  }
}

}  // namespace

void simplify(Flow& flow) {
  skip_empty_blocks(flow);
  merge_blocks(flow);
  guard_short_arms(flow);
  merge_blocks(flow);
  copy_short_blocks(flow);
}

}  // namespace farside::chain::compiler
