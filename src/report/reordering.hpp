#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/naming.hpp"
#include "report/timeline.hpp"

namespace farside::report {

/// An edge of a cycle that the machine takes out of order.
struct Reordering {
  enum class Kind : std::uint8_t {
    kOvertaking,  ///< `second` follows `first` in program order, and takes effect before it.
    kSplit,       ///< The write `second` gets inside the remote atomic that `first` is part of.
    kTearing,     ///< `second` gets between two words of a put or get: `word`, and then `first`.
  };

  Kind kind;
  model::EventId first;
  model::EventId second;
  model::EventId word = model::kNone;
};

/// Those on a `model::sequential_cycle`, in its order.
std::vector<Reordering> find_reorderings(const model::Graph& graph, const Timeline& timeline,
                                         const model::Cycle& cycle);

/// What happened, as a sentence without its full stop.
std::string describe(const Naming& naming, const Reordering& reordering);

/// What prevents it in a C++ program, as a clause to follow that sentence.
std::string remedy(const Naming& naming, const Reordering& reordering);

}  // namespace farside::report
