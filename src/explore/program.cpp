#include "explore/program.hpp"

#include <algorithm>
#include <utility>

#include "farside/error.hpp"

namespace farside::explore {

void ProgramDriver::start(Graph& graph) {
  graph.reset(program_.restart());
  valid_ = steps_run_ = 0;
}

void ProgramDriver::retract(OperationId first) {
  program_.retract(first);
  steps_run_ = first;
}

void ProgramDriver::catch_up(const Graph& graph) {
  if (valid_ != kNone) {
    steps_run_ = program_.rewind(graph, std::min(steps_run_, std::exchange(valid_, kNone)));
    std::ranges::fill(joins_, kNone);
  }
  joins_.resize(graph.threads().size(), kNone);

  for (; steps_run_ < graph.operations().size(); ++steps_run_) {
    const Operation& recorded = graph.operation(steps_run_);
    const std::span<const OperationId> all = graph.threads()[recorded.thread].operations;
    const Operation* last =
        recorded.ordinal == 0 ? nullptr : &graph.operation(all[recorded.ordinal - 1]);
    const Instruction& again = step(graph, recorded.thread, last);
    if (again.op != recorded.op || again.tag != recorded.tag) {
      throw Error("given the same values, a thread of the program did something else");
    }
  }
}

const Instruction* ProgramDriver::next(const Graph& graph, ThreadId thread) {
  if (joins_[thread] != kNone && !graph.ends_with(joins_[thread], Op::kEnd)) return nullptr;
  const Instruction& instruction = step(graph, thread, graph.last_operation(thread));
  if (instruction.op == Op::kJoin && !graph.ends_with(instruction.argument, Op::kEnd)) {
    joins_[thread] = instruction.argument;
    program_.retract(steps_run_);
    return nullptr;
  }
  joins_[thread] = kNone;
  ++steps_run_;
  return &instruction;
}

const Instruction& ProgramDriver::step(const Graph& graph, ThreadId thread, const Operation* last) {
  yielded_.clear();
  if (last != nullptr) graph.yield(*last, yielded_);
  return program_.step(thread, yielded_);
}

}  // namespace farside::explore
