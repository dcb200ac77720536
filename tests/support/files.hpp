#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace farside::testing {

inline std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

}  // namespace farside::testing
