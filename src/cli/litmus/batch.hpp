#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"
#include "litmus/files.hpp"
#include "litmus/inquiry.hpp"

namespace farside::cli {

struct Batch {
  litmus::Inquiry inquiry;
  base::Budget::Limits limits;  ///< For each test, its picture included.
  bool json = false;
  std::string witness;  ///< The picture's file, or empty.
};

/// Prints each input's findings, or why it has none, and goes on to the next.
ExitStatus answer_all(const Batch& batch, std::span<const litmus::Input> inputs);

}  // namespace farside::cli
