#pragma once

#include <string>

#include "model/graph.hpp"

namespace farside::report {

/// What pictures, steps and cycles call the parts of an execution. All of it is plain text.
class Naming {
 public:
  virtual ~Naming() = default;

  [[nodiscard]] virtual std::string thread(model::ThreadId thread) const = 0;
  [[nodiscard]] virtual Rank node(model::ThreadId thread) const = 0;
  [[nodiscard]] virtual std::string location(model::Location location) const = 0;

  /// The title of a thread's column in a picture.
  [[nodiscard]] virtual std::string column(model::ThreadId id) const;

  /// Whether a picture's caption lists what the locations hold at first.
  [[nodiscard]] virtual bool shows_first_values() const { return true; }

  /// Where an operation comes from, such as a statement or a line.
  [[nodiscard]] virtual std::string instruction(const model::Operation& operation) const = 0;

  /// What an event does, such as "load x = 0".
  [[nodiscard]] virtual std::string event(const model::Graph& graph, model::EventId id) const;

  /// Whether pictures and steps have the event. By default they leave out a thread's end, and the
  /// NIC's accesses to fresh local memory.
  [[nodiscard]] virtual bool shows(const model::Graph& graph, model::EventId id) const;
};

/// A word as a signed number.
std::string number(Word value);

}  // namespace farside::report
