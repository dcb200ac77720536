// Checks of what no thread can see for itself, such as the order of calls in real time.

#pragma once

#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "check/abstraction.hpp"
#include "farside/check.hpp"
#include "model/graph.hpp"

namespace farside::checker {

/// Something that a checked thread has told an inspector. Its memory is its own, so this is the
/// only way out.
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

/// Only inside a check.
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
struct Extras {
  /// An execution that it objects to is a failed expectation.
  Inspector inspector = {};
  /// Hears each record of any execution, even of one that is given up, at least once.
  std::function<void(Record)> listener = {};
  /// In place of the one that `CheckOptions::abstract` asks for.
  std::optional<Abstraction> abstraction = {};
  bool explains = true;  ///< A violation gets its steps and its picture.
};

/// As `farside::check`.
CheckReport check_inspecting(const CheckOptions& options, const std::function<void(Node&)>& body,
                             const Extras& extras);

/// A moment in a checked thread.
struct Moment {
  model::ThreadId thread = 0;
  std::uint32_t ordinal = 0;

  /// Adds an event that follows what the calling thread's CPU has issued, precedes what the thread
  /// does next, and waits for nothing. So it changes no outcome. Only inside a check.
  static Moment now();

  [[nodiscard]] model::Point point_in(const model::Graph& graph) const;
};

}  // namespace farside::checker
