#include "explore/player.hpp"

#include <algorithm>
#include <utility>

#include "farside/error.hpp"

namespace farside::explore {

using model::Graph;
using model::Instruction;
using model::kNone;
using model::Op;
using model::Operation;
using model::ThreadId;

namespace {

bool has_ended(const Graph& graph, ThreadId thread) {
  const Operation* last = graph.last_operation(thread);
  return last != nullptr && last->op == Op::kEnd;
}

}  // namespace

void Player::start(Graph& graph) {
  graph.reset(program_.restart());
  valid_ = played_ = 0;
}

void Player::retract(model::OperationId first) {
  program_.retract(first);
  played_ = first;
}

void Player::catch_up(const Graph& graph) {
  if (valid_ != kNone) {
    played_ = program_.rewind(graph, std::min(played_, std::exchange(valid_, kNone)));
    std::ranges::fill(joins_, kNone);
  }
  joins_.resize(graph.threads().size(), kNone);

  for (; played_ < graph.operations().size(); ++played_) {
    const Operation& recorded = graph.operation(played_);
    const std::span<const model::OperationId> all = graph.threads()[recorded.thread].operations;
    const Operation* last =
        recorded.ordinal == 0 ? nullptr : &graph.operation(all[recorded.ordinal - 1]);
    const Instruction& again = step(graph, recorded.thread, last);
    if (again.op != recorded.op || again.tag != recorded.tag) {
      throw Error("given the same values, a thread of the program did something else");
    }
  }
}

const Instruction* Player::next(const Graph& graph, ThreadId thread) {
  if (joins_[thread] != kNone && !has_ended(graph, joins_[thread])) return nullptr;
  const Instruction& instruction = step(graph, thread, graph.last_operation(thread));
  if (instruction.op == Op::kJoin && !has_ended(graph, instruction.argument)) {
    joins_[thread] = instruction.argument;
    program_.retract(played_);
    return nullptr;
  }
  joins_[thread] = kNone;
  ++played_;
  return &instruction;
}

const Instruction& Player::step(const Graph& graph, ThreadId thread, const Operation* last) {
  yielded_.clear();
  if (last != nullptr) graph.yield(*last, yielded_);
  return program_.step(thread, yielded_);
}

}  // namespace farside::explore
