#pragma once

#include <array>
#include <vector>

#include "model/graph.hpp"

namespace farside::explore {

/// The reads that a new write may take over, in the manner of TruSt (Kokologiannakis, Marmanis,
/// Gladstein and Vafeiadis, POPL 2022).
///
/// A revisit deletes what was placed after the read, except what the write depends on. Many graphs
/// would lead to the same result, so only one may: that in which the read, and all that is deleted,
/// were placed in the latest way.
class Revisits {
 public:
  using EventId = model::EventId;
  using Graph = model::Graph;

  /// An access of several parts may need several later writes at once. For each part, kNone or a
  /// write that it is to read, and that stays although the revisiting write does not depend on it.
  using Companions = std::array<EventId, sizeof(Word)>;
  static constexpr Companions kAlone = [] {
    Companions none = {};
    none.fill(model::kNone);
    return none;
  }();

  /// Appends those reads for an unplaced write, the first of its access. A read of several parts
  /// comes once for each of its `companions`.
  void list(const Graph& graph, EventId write, std::vector<EventId>& reads);

  /// The ways in which the write may revisit a read of several parts.
  const std::vector<Companions>& companions(const Graph& graph, EventId write, EventId read);

  /// The accesses that these writes depend on, by their first events: through program order as
  /// issued, completions, and what reads read.
  const model::Marks& causes(const Graph& graph, EventId write,
                             const Companions& companions = kAlone);

 private:
  void add_causes(const Graph& graph, EventId id);
  [[nodiscard]] bool may_revisit(const Graph& graph, EventId write, EventId read,
                                 const Companions& companions);
  [[nodiscard]] bool comes_last(const Graph& graph, EventId write, EventId read,
                                const Companions& companions);
  [[nodiscard]] bool was_placed_latest(const Graph& graph, EventId id) const;

  model::Marks causes_;
  std::vector<EventId> stack_;
  std::vector<Companions> ways_;
};

}  // namespace farside::explore
