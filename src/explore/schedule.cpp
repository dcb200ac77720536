// Which thread the search runs next, and what it makes of await attempts. Any schedule visits the
// same executions; this one avoids most dead ends.

#include <utility>

#include "explore/awaits.hpp"
#include "explore/search.hpp"

namespace farside::explore {

using model::Instruction;
using model::kNone;
using model::Op;
using model::ThreadId;

/// Declares one more instruction, or says why there is none.
std::optional<Ending> Search::run_a_thread() {
  const Graph& graph = current();
  player_.catch_up(graph);
  told_ = frames_.size();
  sleepers_.resize(graph.threads().size());

  if (attempt_ != kNone) {
    const ThreadId thread = frames_[attempt_].thread;
    if (const Instruction* next = player_.next(graph, thread)) {
      if (graph.operations().size() > frames_[attempt_].mark.operations) {
        return run(thread, *next, true);
      }
      current().declare(thread, *next);  // a second pass begins
      return std::nullopt;
    }
    close_attempt();
  }

  // The sleepers run last, and then for good or ill.
  bool all_ended = true;
  for (const bool asleep : {false, true}) {
    for (ThreadId thread = 0; thread < graph.threads().size(); ++thread) {
      const model::Operation* last = graph.last_operation(thread);
      if (!graph.threads()[thread].exists || (last != nullptr && last->op == Op::kEnd)) continue;
      all_ended = false;
      if ((last != nullptr && last->op == Op::kBlock) || (sleepers_[thread] != 0) != asleep)
        continue;
      sleepers_[thread] = 0;
      if (const Instruction* next = player_.next(graph, thread)) return run(thread, *next, !asleep);
    }
    if (all_ended) return Ending::kComplete;
  }
  return is_deadlock(graph) ? Ending::kDeadlock : Ending::kBlocked;
}

std::optional<Ending> Search::run(ThreadId thread, const Instruction& instruction, bool may_sleep) {
  if (instruction.op == Op::kBlock && instruction.argument > 0 && !instruction.is_visible) {
    if (!keep_failure(thread, instruction.argument)) return Ending::kDeadEnd;
  } else if (instruction.attempt != model::Attempt::kInside || instruction.op == Op::kBlock) {
    close_attempt();
  }
  if (instruction.attempt == model::Attempt::kFirst && may_sleep) {
    push_frame(kNone).thread = thread;
    attempt_ = static_cast<std::uint32_t>(frames_.size()) - 1;
  }
  const model::OperationId id = current().declare(thread, instruction);
  if (instruction.op != Op::kFail) return std::nullopt;
  current().place(current().operation(id).first);
  return Ending::kFailed;
}

/// An attempt has failed. True if the search goes on with its thread blocked, in case a later write
/// revisits it.
bool Search::keep_failure(ThreadId thread, std::uint32_t length) {
  const bool doomed = is_doomed(current(), thread, length);
  if (attempt_ == kNone ||
      current().operations().size() - frames_[attempt_].mark.operations != length) {
    close_attempt();  // what failed is an await around this one
    return !doomed;
  }
  Frame& attempt = frames_[attempt_];
  if (!doomed && attempt.can_succeed) {
    if (attempt.making_up) --attempt.put_off;
    attempt_ = kNone;
    return true;
  }
  if (!doomed) ++attempt.put_off;
  player_.retract(attempt.mark.operations);
  told_ = attempt_;
  return false;
}

void Search::close_attempt() {
  if (attempt_ != kNone) frames_[std::exchange(attempt_, kNone)].can_succeed = true;
}

/// Every way through the attempt has been tried once.
bool Search::resume_attempt(Frame& frame) {
  if (frame.can_succeed) {
    frame.making_up = true;
    return true;
  }
  sleepers_.resize(current().threads().size());
  sleepers_[frame.thread] = frame.locations | 1;
  frames_.pop_back();
  attempt_ = kNone;
  return true;
}

}  // namespace farside::explore
