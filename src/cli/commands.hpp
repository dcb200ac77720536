#pragma once

#include <memory>

#include "cli/command.hpp"

namespace farside::cli {

std::unique_ptr<Command> make_run_command();

}  // namespace farside::cli
