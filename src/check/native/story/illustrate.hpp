#pragma once

#include <span>
#include <string>

#include "check/native/story/steps.hpp"
#include "report/picture.hpp"

namespace farside::checker {

/// A picture of the operations that `steps` tell, with the plot's cycle highlighted.
std::string illustrate(const Transcript& transcript, const Plot& plot,
                       std::span<const StoryStep> steps, Caption caption);

}  // namespace farside::checker
