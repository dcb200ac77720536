#pragma once

#include <set>

#include "farside/region.hpp"
#include "model/script.hpp"

namespace farside::litmus {

/// Keeps a script's threads in step. Each passes the same steps, numbered upwards from 1, and tells
/// the nodes of all the others. Every node builds it.
class Lockstep {
 public:
  Lockstep(Node& node, const model::Script& script);

  /// Returns when all have reached `step`, and all that they posted before has taken effect.
  void meet(model::ThreadId thread, Word step) const;

  /// Returns when all have reached `step`, at as nearly the same moment as can be; or at the
  /// deadline, because some thread has no core. It orders nothing.
  void align(model::ThreadId thread, Word step, Deadline deadline) const;

 private:
  void announce(model::ThreadId thread, Word step) const;
  [[nodiscard]] bool all_reached(Word step) const;

  Node& node_;
  std::set<Rank> ranks_;
  Region<Word> steps_;  ///< By thread.
};

}  // namespace farside::litmus
