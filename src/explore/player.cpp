#include "explore/player.hpp"

#include <utility>

namespace farside::explore {

using model::Graph;
using model::Instruction;
using model::Op;
using model::Operation;
using model::ThreadId;

void Player::start(Graph& graph) {
  graph.reset(program_.restart());
  threads_.assign(graph.threads().size(), {});
  played_ = 0;
  valid_ = true;
}

void Player::catch_up(const Graph& graph) {
  if (!valid_) {
    program_.restart();
    threads_.clear();
    played_ = 0;
    valid_ = true;
  }
  threads_.resize(graph.threads().size());
  if (played_ == graph.operations().size()) return;

  for (Thread& thread : threads_) thread.last = model::kNone;
  for (; played_ < graph.operations().size(); ++played_) {
    const Operation& recorded = graph.operation(played_);
    const model::OperationId last = std::exchange(threads_[recorded.thread].last, played_);
    const Instruction& again =
        step(graph, recorded.thread, last == model::kNone ? nullptr : &graph.operation(last));
    if (again.fingerprint() != recorded.fingerprint) {
      throw Diverged(recorded.thread, recorded.tag, again.tag);
    }
  }
}

const Instruction* Player::next(const Graph& graph, ThreadId thread) {
  std::optional<Instruction>& join = threads_[thread].join;
  if (!join) {
    const Instruction& instruction = step(graph, thread, graph.last_operation(thread));
    if (instruction.op != Op::kJoin) {
      ++played_;
      return &instruction;
    }
    join = instruction;
  }
  const Operation* last = graph.last_operation(join->argument);
  if (last == nullptr || last->op != Op::kEnd) return nullptr;
  ++played_;
  join_ = *std::exchange(join, std::nullopt);
  return &join_;
}

const Instruction& Player::step(const Graph& graph, ThreadId thread, const Operation* last) {
  yielded_.clear();
  if (last != nullptr) graph.yield(*last, yielded_);
  return program_.step(thread, yielded_);
}

}  // namespace farside::explore
