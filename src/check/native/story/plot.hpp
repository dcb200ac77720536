#pragma once

#include <optional>
#include <vector>

#include "check/native/story/transcript.hpp"
#include "model/consistency.hpp"

namespace farside::checker {

/// The one step of a cycle that the machine takes out of order.
struct Reordering {
  enum class Kind : std::uint8_t {
    kOvertaking,  ///< `second` follows `first` in one thread, and takes effect before it.
    kSplit,       ///< The write `second` gets inside the remote atomic that `first` is part of.
    kTearing,     ///< `second` gets between two words of a put or get: `word`, and then `first`.
  };

  Kind kind;
  model::EventId first;
  model::EventId second;
  model::EventId word = model::kNone;
};

/// What in an execution has a bearing on its failure.
struct Plot {
  /// The operation that fails. A deadlock has none, and nor has a lack of robustness.
  std::optional<model::OperationId> failure;
  /// By operation: whether the failure can have learnt of it.
  std::vector<bool> past;
  /// Why no interleaving explains that past; empty if one does.
  model::Cycle cycle;
  std::optional<Reordering> reordering;
  /// By operation: whether it is on the cycle, and whether it deserves steps of its own.
  std::vector<bool> crucial;
  std::vector<bool> told;
};

Plot find_plot(const Transcript& transcript);

/// The write that comes next after the one that a read reads, or kNone.
model::EventId write_missed_by(const model::Graph& graph, const model::Event& read);

/// A sentence on the plot's reordering and its remedy; empty if it has none.
std::string tell_reordering(const Transcript& transcript, const Plot& plot);

}  // namespace farside::checker
