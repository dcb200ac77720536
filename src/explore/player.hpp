#pragma once

#include <algorithm>
#include <vector>

#include "explore/program.hpp"

namespace farside::explore {

/// Keeps a program in step with a graph, and runs it again only where it must.
class Player {
 public:
  explicit Player(Program& program) : program_(program) {}

  /// Restarts the program, and makes `graph` its empty execution.
  void start(model::Graph& graph);

  /// The graph has changed, or is another, from this operation on.
  void invalidate(model::OperationId first) { valid_ = std::min(valid_, first); }

  /// An await attempt that began with this operation has failed, and is taken back.
  void retract(model::OperationId first);

  /// Runs the program through the graph's operations. Throws Error if it does something else.
  void catch_up(const model::Graph& graph);

  /// After `catch_up`: the next instruction of a thread that has neither ended nor blocked, or null
  /// while it waits to join another. The caller declares it, retracts or invalidates.
  const model::Instruction* next(const model::Graph& graph, model::ThreadId thread);

 private:
  const model::Instruction& step(const model::Graph& graph, model::ThreadId thread,
                                 const model::Operation* last);

  Program& program_;
  model::OperationId valid_ = 0;  ///< kNone if all that was played is.
  model::OperationId played_ = 0;
  std::vector<model::ThreadId> joins_;  ///< By thread: which it waits to join, or kNone.
  std::vector<Word> yielded_;
};

}  // namespace farside::explore
