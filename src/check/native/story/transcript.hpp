#pragma once

#include <span>
#include <string>
#include <vector>

#include "check/native/native_program.hpp"

namespace farside::checker {

/// One execution of a native program, with the words that its author would use for its parts.
class Transcript {
 public:
  /// Borrows all three. The model must allow the graph.
  Transcript(const model::Graph& graph, const NativeProgram& program, const Journal& journal);

  [[nodiscard]] const model::Graph& graph() const { return graph_; }
  [[nodiscard]] const NativeProgram& program() const { return program_; }

  /// The points in an order in which a machine can take them, and an event's effect's place there.
  [[nodiscard]] std::span<const model::Point> order() const { return order_; }
  [[nodiscard]] std::size_t time_of(model::EventId id) const {
    return times_[graph_.event(id).effect()];
  }

  [[nodiscard]] const Journal::Entry& entry(model::OperationId id) const { return *entries_[id]; }
  /// Null outside a method of an object.
  [[nodiscard]] const Journal::Visit* visit(model::OperationId id) const;
  /// A specified call inside that one, if it is worth telling; else null.
  [[nodiscard]] const Journal::Visit* part(model::OperationId id) const;
  /// The innermost of the two.
  [[nodiscard]] const Journal::Visit* call(model::OperationId id) const;
  /// The code of one object is on trial, so all its steps are told.
  [[nodiscard]] bool is_laid_open() const;
  /// True for what the library or a specification does by itself, and the user has no line for.
  [[nodiscard]] bool is_internal(model::OperationId id) const;

  /// "rank 1", or "thread 2 of rank 1".
  [[nodiscard]] std::string who(model::ThreadId thread) const;
  /// "put", "remote fetch_add", or for what is internal to a call, "lock.unlock()".
  [[nodiscard]] std::string noun(model::OperationId id) const;
  /// "bug.cpp:14", in the user's code.
  [[nodiscard]] std::string line(model::OperationId id) const;
  /// "data[2]", and "data[2] on rank 1".
  [[nodiscard]] std::string name(model::Location location) const;
  [[nodiscard]] std::string full_name(model::Location location) const;
  /// "a[0] = 1, a[1] = 2 and 6 more".
  [[nodiscard]] std::string values(std::span<const model::EventId> events) const;

  /// A message with the program's files named as `line` names them.
  [[nodiscard]] std::string shorten(std::string message) const;

 private:
  const model::Graph& graph_;
  const NativeProgram& program_;
  const Journal& journal_;
  std::vector<const Journal::Entry*> entries_;  ///< By operation.
  std::vector<model::Point> order_;
  std::vector<std::size_t> times_;  ///< By point.
};

/// "queue.push(7)".
std::string call_text(const Journal::Visit& visit);

/// "bug.cpp:14".
std::string line_text(Where where);

}  // namespace farside::checker
