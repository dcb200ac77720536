#pragma once

// Each function returns one JSON object on one line. docs/litmus.md lists the members. Bytes that
// are not UTF-8 become U+FFFD.

#include <cstddef>
#include <string>

#include "litmus/inquiry.hpp"

namespace farside::litmus {

/// Why a file has no findings.
struct Failure {
  std::string cause;
  std::size_t line = 0;  ///< 0 if the cause has no place in the file.
  std::size_t column = 0;
  bool limit_reached = false;
};

/// `picture_file` is empty if none was written.
std::string findings_json(const std::string& file, const Test& test, const Findings& findings,
                          const std::string& picture_file);

std::string failure_json(const std::string& file, const Failure& failure);

}  // namespace farside::litmus
