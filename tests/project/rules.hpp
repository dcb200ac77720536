#pragma once

#include <string>
#include <vector>

namespace farside::testing {

/// How the file at `path`, from the root of the repository, breaks the project's structure.
std::vector<std::string> structure_faults(const std::string& path, const std::string& text);

}  // namespace farside::testing
