#include "chain/compile/flow.hpp"

namespace farside::chain::compiler {
namespace {

class Cutter {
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

Flow flow_of(const source::Tree& tree) { return Cutter().cut(tree.body); }

}  // namespace farside::chain::compiler
