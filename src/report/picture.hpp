#pragma once

// Draws an execution as boxes and arrows, in Graphviz's language.

#include <cstddef>
#include <string>
#include <vector>

#include "model/consistency.hpp"
#include "report/naming.hpp"

namespace farside::report {

/// The threads share this many boxes equally. A picture says so if it leaves any event out.
inline constexpr std::size_t kMaxPictureEvents = 400;

struct Caption {
  std::string title;
  std::vector<std::string> lines;
};

/// An execution in Graphviz's language, laid out already: one column for each thread. `cycle` is
/// highlighted, and the caption gains the first values of the locations.
std::string draw(const Naming& naming, Caption caption, const model::Cycle& cycle = {});

/// The same for the events that are `drawn` or on the cycle, and without first values.
std::string draw_part(const Naming& naming, const std::vector<bool>& drawn, Caption caption,
                      const model::Cycle& cycle);

}  // namespace farside::report
