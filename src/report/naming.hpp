#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.hpp"
#include "report/trace.hpp"

namespace farside::report {

enum class Source : std::uint8_t {
  kProgram,  ///< A node is called a rank, and a line is a file's name and a number.
  kLitmus,   ///< A node is called a node, and a line is the statement itself.
};

/// What steps, cycles and pictures call the parts of an execution. All of it is plain text.
///
/// An *access* is an event that is its own `lead`, together with its parts. It covers one word at
/// most. The functions that take an access accept no other part.
class Naming {
 public:
  /// Borrows the graph, which the model need not allow.
  Naming(const model::Graph& graph, Trace trace, Source source = Source::kProgram);

  [[nodiscard]] const model::Graph& graph() const { return graph_; }
  [[nodiscard]] const Trace& trace() const { return trace_; }

  // Operations.

  [[nodiscard]] std::string_view function(model::OperationId id) const {
    return trace_.operations[id].function;
  }
  /// Null outside a method of an object.
  [[nodiscard]] const Trace::Call* outer_call(model::OperationId id) const;
  /// A specified call inside that one, if it is worth a step; else null.
  [[nodiscard]] const Trace::Call* inner_call(model::OperationId id) const;
  /// The inner call if there is one, else the outer.
  [[nodiscard]] const Trace::Call* call(model::OperationId id) const;
  /// True for what the library or a specification does by itself, and the user has no line for.
  [[nodiscard]] bool is_internal(model::OperationId id) const;
  [[nodiscard]] bool is_on_mutex(model::OperationId id) const;

  /// "put", "remote fetch_add", or for what is internal to a call, "lock.unlock()".
  [[nodiscard]] std::string noun(model::OperationId id) const;
  /// What an operation on a mutex or the clock does, or what a choice means: "locks m", "sleeps".
  /// Empty for other operations, and for a choice that changes nothing for the user.
  [[nodiscard]] std::string action(model::OperationId id) const;
  /// "bug.cpp:14" in the user's code, or "`x := 1`".
  [[nodiscard]] std::string line(model::OperationId id) const;
  /// The heading of its boxes in a picture: "put (bug.cpp:14)", or "x := 1".
  [[nodiscard]] std::string heading(model::OperationId id) const;

  // Threads and nodes.

  [[nodiscard]] const std::string& thread(model::ThreadId id) const {
    return trace_.threads[id].title;
  }
  /// "rank 1", or "node 1".
  [[nodiscard]] std::string node(Rank rank) const;

  // Accesses.

  /// "data[2]", or "the first 4 bytes of header" if another access there is wider.
  [[nodiscard]] std::string name(model::EventId access) const;
  /// "data[2] on rank 1".
  [[nodiscard]] std::string full_name(model::EventId access) const;
  /// The value of all its parts together.
  [[nodiscard]] std::string value(model::EventId access) const;
  /// "a[0] = 1, a[1] = 2 and 6 more". A value in several parts is also given part by part.
  [[nodiscard]] std::string values(std::span<const model::EventId> accesses) const;
  /// What an event does, such as "load x = 0".
  [[nodiscard]] std::string event(model::EventId id) const;

 private:
  [[nodiscard]] std::string parts(model::EventId access) const;
  [[nodiscard]] std::string choice(model::OperationId id) const;

  const model::Graph& graph_;
  Trace trace_;
  Source source_;
  std::vector<std::uint32_t> widest_;  ///< By location: the bytes of the widest access from there.
};

/// The accesses among `count` events from `first`.
std::vector<model::EventId> accesses_in(const model::Graph& graph, model::EventId first,
                                        std::uint32_t count);

/// False for a thread's end, a write that did not happen, and the NIC's use of a temporary.
bool is_visible(const model::Graph& graph, model::EventId id);

/// A word as a signed number.
std::string number(Word value);

/// "queue.push(7)".
std::string call_text(const Trace::Call& call);

/// A path or a line without its directory.
std::string_view base_name(std::string_view path);

}  // namespace farside::report
