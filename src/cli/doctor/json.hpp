#pragma once

#include <string>

#include "cli/doctor/diagnosis.hpp"

namespace farside::cli::doctor {

std::string to_json(const Diagnosis& diagnosis);

/// The first error in `to_json` of a test of pairs; empty if there is none. Throws if it is other
/// text.
std::string first_failure_in(const std::string& json);

}  // namespace farside::cli::doctor
