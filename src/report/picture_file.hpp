#pragma once

// Saves a picture to a file, running Graphviz if need be.

#include <chrono>
#include <filesystem>
#include <string_view>

namespace farside::report {

inline constexpr std::chrono::seconds kGraphvizLimit{30};

/// Throws Error unless the name ends in .svg or .dot. Call it before a long search.
void check_picture_name(const std::filesystem::path& file);

/// Writes a picture in Graphviz's language to a .dot file, or through Graphviz to an .svg file.
/// Throws Error if that fails or Graphviz outlasts `limit`, and then leaves `file` as it was.
void save_picture(const std::filesystem::path& file, std::string_view dot,
                  std::chrono::milliseconds limit = kGraphvizLimit);

}  // namespace farside::report
