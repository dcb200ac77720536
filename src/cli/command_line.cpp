// Parses the command line. This is the only file that includes CLI11, which is slow to compile.

#include <fmt/core.h>
#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/command.hpp"

namespace farside::cli {
namespace {

using Arguments = std::vector<std::string>;

/// Adds `[--] PROGRAM ARG...`, which CLI11 never sees, to the usage line.
class ProgramFormatter : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {} [OPTIONS] [--] PROGRAM [ARG...]\n", name);
  }
};

void declare(CLI::App& parser, const Option& option) {
  const auto add = [&]<class T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return parser.add_flag(option.names, *target, option.help);
    } else {
      return parser.add_option(option.names, *target, option.help);
    }
  };
  CLI::Option* declared = std::visit(add, option.target)->required(option.required);
  if (!option.value_name.empty()) declared->type_name(option.value_name);
}

void declare(CLI::App& app, const Syntax& syntax) {
  // `add_subcommand` would refuse a name of two words.
  CLI::App* parser = app.add_subcommand("", syntax.summary)->name(syntax.name);
  parser->footer(syntax.footer);
  if (syntax.program != nullptr) parser->formatter(std::make_shared<ProgramFormatter>());
  for (const Option& option : syntax.options) declare(*parser, option);
}

/// Cuts `[--] PROGRAM ARG...` off `arguments`. CLI11 would reinterpret words such as "[a,b]".
Arguments take_program(const CLI::App& parser, Arguments& arguments) {
  auto word = arguments.begin() + 1;
  while (word != arguments.end() && word->starts_with('-') && *word != "--") {
    const CLI::Option* option = parser.get_option_no_throw(*word++);
    if (option != nullptr && option->get_items_expected() > 0 && word != arguments.end()) ++word;
  }
  Arguments program(word != arguments.end() && *word == "--" ? word + 1 : word, arguments.end());
  arguments.erase(word, arguments.end());
  return program;
}

/// Makes the first two arguments one, if together they name a command.
void join_name(std::span<const std::unique_ptr<Command>> commands, Arguments& arguments) {
  if (arguments.size() < 2) return;
  const std::string name = arguments[0] + ' ' + arguments[1];
  const auto is_named = [&](const auto& command) { return command->syntax().name == name; };
  if (std::ranges::none_of(commands, is_named)) return;
  arguments.erase(arguments.begin());
  arguments.front() = name;
}

}  // namespace

ExitStatus dispatch(std::span<const std::unique_ptr<Command>> commands, Arguments arguments) {
  CLI::App app("Checks, runs and measures programs that use one-sided RDMA.", "farside");
  app.set_version_flag("--version", "farside " FARSIDE_VERSION, "Print the version and exit");
  app.footer("`farside COMMAND --help` explains a command.");
  app.require_subcommand(0, 1);

  join_name(commands, arguments);
  const std::string name = arguments.empty() ? "" : arguments.front();
  Command* chosen = nullptr;
  for (const auto& command : commands) {
    const Syntax syntax = command->syntax();
    declare(app, syntax);
    if (syntax.name != name) continue;
    chosen = command.get();
    if (syntax.program != nullptr) {
      *syntax.program = take_program(*app.get_subcommand(name), arguments);
    }
  }
  if (chosen == nullptr && !name.empty() && !name.starts_with('-')) {
    throw UsageError(fmt::format("there is no command '{}'; see `farside --help`", name));
  }

  try {
    std::ranges::reverse(arguments);  // CLI11 consumes a vector from its back.
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::kDone;
  } catch (const CLI::ParseError& error) {
    throw UsageError(
        fmt::format("{}; see `farside {}--help`", error.what(), chosen ? name + " " : ""));
  }
  if (chosen == nullptr) throw UsageError("name a command\n\n" + app.help());
  return chosen->execute();
}

}  // namespace farside::cli
