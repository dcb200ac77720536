#pragma once

#include <string>

namespace farside::cli {

/// The executable file that a shell would pick for `name`. Throws UsageError.
std::string find_program(const std::string& name);

/// Throws what a failure of `execv(path)` means: UsageError if the file is to blame.
[[noreturn]] void throw_exec_error(const std::string& path, int error);

}  // namespace farside::cli
