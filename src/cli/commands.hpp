#pragma once

#include <memory>

#include "cli/command.hpp"

namespace farside::cli {

std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_litmus_command();
std::unique_ptr<Command> make_litmus_generate_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_doctor_command();

}  // namespace farside::cli
