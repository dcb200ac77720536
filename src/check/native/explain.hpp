#pragma once

#include "check/native/explore.hpp"

namespace farside::checker {

/// Fills in the steps, reordering and picture of a violation that has a replay, by running that
/// execution again. If it then goes otherwise, the violation becomes one of nondeterminism.
void explain(const Task& task, Violation& violation);

/// The same, from a run that kept a journal and has ended in the violation.
void explain(const model::Graph& graph, const NativeProgram& program, const Journal& journal,
             Violation& violation);

}  // namespace farside::checker
