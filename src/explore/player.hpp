#pragma once

#include <optional>
#include <vector>

#include "explore/program.hpp"
#include "model/graph.hpp"

namespace farside::explore {

/// Keeps a program in step with a graph, and runs it again only when it must.
class Player {
 public:
  explicit Player(Program& program) : program_(program) {}

  /// Restarts the program, and makes `graph` its empty execution.
  void start(model::Graph& graph);

  /// What the program has been told no longer holds.
  void invalidate() { valid_ = false; }

  /// An await attempt has failed, so the program is as it was before that attempt's first
  /// operation.
  void retract(model::OperationId first) { played_ = first; }

  /// Runs the program through the graph's operations. Throws Diverged.
  void catch_up(const model::Graph& graph);

  /// After `catch_up`: the next instruction of a thread that has neither ended nor blocked, or null
  /// while it waits to join another. The caller declares it, or retracts.
  const model::Instruction* next(const model::Graph& graph, model::ThreadId thread);

 private:
  struct Thread {
    model::OperationId last = model::kNone;  ///< During `catch_up`.
    std::optional<model::Instruction> join;  ///< Reached, and not yet possible.
  };

  const model::Instruction& step(const model::Graph& graph, model::ThreadId thread,
                                 const model::Operation* last);

  Program& program_;
  bool valid_ = false;
  model::OperationId played_ = 0;
  std::vector<Thread> threads_;
  std::vector<Word> yielded_;
  model::Instruction join_;
};

}  // namespace farside::explore
