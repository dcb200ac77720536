// Generates a program from a seed, and runs it on two nodes.

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <string_view>

#include "interpreter.hpp"

namespace generated {
namespace {

constexpr const char* kUsage =
    "usage: generated_program SEED [OPTION...]\n"
    "  show                  print the program and do not run it\n"
    "  schedule N            pause as the seed N says, and print each thread's hash\n"
    "  forbid H0 H1 H2 H3    fail if the threads have these hashes\n"
    "  with PATTERN          add mutex, flag, global or view\n"
    "  broken                break that pattern\n";

struct Arguments {
  std::uint64_t seed = 0;
  bool show = false;
  Settings settings;
};

class Parser {
 public:
  explicit Parser(std::span<char*> words) : words_(words) {}

  std::optional<Arguments> parse() {
    Arguments arguments = {.seed = number()};
    while (is_good_ && !words_.empty()) {
      const std::string_view option = word();
      if (option == "show") {
        arguments.show = true;
      } else if (option == "schedule") {
        arguments.settings.schedule = number();
      } else if (option == "forbid") {
        for (farside::Word& hash : arguments.settings.forbidden.emplace()) hash = number();
      } else if (option == "with") {
        arguments.settings.pattern = pattern();
      } else if (option == "broken") {
        arguments.settings.broken = true;
      } else {
        is_good_ = false;
      }
    }
    return is_good_ ? std::optional(arguments) : std::nullopt;
  }

 private:
  std::string_view word() {
    if (words_.empty()) return {};
    const std::string_view first = words_.front();
    words_ = words_.subspan(1);
    return first;
  }

  std::uint64_t number() {
    const std::string_view digits = word();
    std::uint64_t value = 0;
    is_good_ &= std::from_chars(digits.begin(), digits.end(), value).ec == std::errc();
    return value;
  }

  Pattern pattern() {
    constexpr std::array<std::string_view, 5> kNames = {"none", "mutex", "flag", "global", "view"};
    const auto* name = std::ranges::find(kNames, word());
    is_good_ &= name != kNames.end();
    return static_cast<Pattern>(name - kNames.begin());
  }

  std::span<char*> words_;
  bool is_good_ = true;
};

}  // namespace
}  // namespace generated

int main(int argc, char** argv) {
  const auto arguments = generated::Parser({argv + 1, argv + argc}).parse();
  if (!arguments) {
    std::fputs(generated::kUsage, stderr);
    return 2;
  }
  const generated::Script script =
      generated::generate(arguments->seed, arguments->settings.pattern);
  if (arguments->show) {
    generated::print(script);
    return 0;
  }
  return farside::run(
      [&](farside::Node& node) { generated::interpret(node, script, arguments->settings); });
}
