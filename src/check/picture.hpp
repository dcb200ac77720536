#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "check/naming.hpp"
#include "model/consistency.hpp"

namespace farside::check {

/// A picture has this many events of each thread at most, and says so if it leaves any out.
inline constexpr std::size_t kMaxPictureRows = 100;

struct Caption {
  std::string title;
  std::vector<std::string> lines;
};

/// An execution in Graphviz's language, laid out already: a column a thread. `cycle` is
/// highlighted, and its events are drawn even if `naming` does not show them.
std::string draw(const model::Graph& graph, const Naming& naming, Caption caption,
                 const model::Cycle& cycle = {});

}  // namespace farside::check
