#pragma once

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

/// An execution in Graphviz's language, laid out already: a column a thread. `cycle` is
/// highlighted, and its events are drawn even if `naming` does not show them.
std::string draw(const model::Graph& graph, const Naming& naming, Caption caption,
                 const model::Cycle& cycle = {});

}  // namespace farside::report
