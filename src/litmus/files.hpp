#pragma once

// Finds and reads the files that a command line names.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace farside::litmus {

inline constexpr std::size_t kMaxFolderDepth = 64;

/// A file to read or, if `problem` is set, a folder that could not be searched.
struct Input {
  std::string path;
  std::string problem = {};
};

/// `paths` in order, with each folder replaced by the *.litmus files below it, sorted by name.
/// Links are followed, and a folder that several of them lead to is searched once.
std::vector<Input> find_inputs(std::span<const std::string> paths);

/// Throws Error with the cause alone, unless the input is a regular file that `parse` could take.
std::string read_input(const Input& input);

}  // namespace farside::litmus
