#pragma once

// Lets the library's own checks examine each complete execution, for properties that no thread can
// test by itself, such as the order of calls in real time.

#include <cstring>
#include <functional>
#include <optional>
#include <string>

#include "check/instrumentation.hpp"
#include "farside/check.hpp"
#include "model/graph.hpp"

namespace farside::checker {

/// Data that a checked thread passes to an inspector. A thread's memory is a private copy, so this
/// is its only way to do so.
struct Record {
  Word key;
  std::string_view bytes;

  template <class T>
  [[nodiscard]] T as() const {
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
};

/// Makes a Record. Call it only inside a check.
void record(Word key, std::string_view bytes);

template <class T>
void record_value(Word key, const T& value) {
  record(key, {reinterpret_cast<const char*>(&value), sizeof value});
}

/// A complete execution.
struct Inspection {
  const model::Graph& graph;
  std::vector<Record> records;
  /// By operation: whether it comes from ordinary code, such as a mutex, and not from the library.
  std::vector<bool> is_ordinary;
};

/// Says what is wrong with an execution, if anything.
using Inspector = std::function<std::optional<std::string>(const Inspection&)>;

/// What the library's own checks can ask for, beyond `CheckOptions`.
struct InternalOptions {
  /// An execution that it finds wrong counts as a failed expectation.
  Inspector inspector = {};
  /// It is called at least once with each record of any execution, even an abandoned one.
  std::function<void(Record)> listener = {};
  /// If set, it replaces the abstraction that `CheckOptions::abstract` asks for.
  std::optional<Abstraction> abstraction = {};
  bool explains = true;  ///< A violation gets its steps and its picture.
};

/// As `farside::check`.
CheckReport check_inspecting(const CheckOptions& options, const std::function<void(Node&)>& body,
                             const InternalOptions& internal);

/// A point in a checked thread's program order, which an inspector can find in the graph.
struct Moment {
  model::ThreadId thread = 0;
  std::uint32_t ordinal = 0;

  /// Adds an event that follows what the calling thread's CPU has issued, precedes what the thread
  /// does next, and waits for nothing. So it changes no outcome. Call it only in a check.
  static Moment now();

  [[nodiscard]] model::Point point_in(const model::Graph& graph) const;
};

}  // namespace farside::checker
