#pragma once

#include <span>

#include "model/graph.hpp"

namespace farside::explore {

/// Threads that the search drives, an instruction at a time. What a thread does next may depend
/// only on what its instructions have yielded, and on what came causally before them.
class Program {
 public:
  virtual ~Program() = default;

  /// Starts afresh. Returns the number of threads that nobody spawns.
  virtual model::ThreadId restart() = 0;

  /// Runs a thread up to its next instruction, which is valid until the next call. `yielded` is
  /// what its last one yields.
  virtual const model::Instruction& step(model::ThreadId thread, std::span<const Word> yielded) = 0;

  /// Goes back to where it was after `steps` steps, or after fewer. Returns how many. The steps
  /// that it keeps, and those that follow, are the operations of `graph`.
  virtual model::OperationId rewind(const model::Graph& /*graph*/, model::OperationId /*steps*/) {
    restart();
    return 0;
  }

  /// Takes back all but the first `steps` steps. The rest are one thread's: an await attempt that
  /// has failed, or a join of a thread that has not ended. A program that returns to the start of
  /// a failed attempt by itself, and has no joins, need do nothing.
  virtual void retract(model::OperationId /*steps*/) {}
};

}  // namespace farside::explore
