#include "cli/litmus/output.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "base/system.hpp"
#include "base/text.hpp"
#include "report/picture_file.hpp"

namespace farside::cli {

void print_now(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    base::throw_system_error("write to standard output");
  }
}

void complain(std::string_view place, std::string_view message) {
  const std::string line = fmt::format("{}: {}\n", base::printable(place), message);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void save_picture_within(const base::Budget& budget, const std::string& file,
                         std::string_view dot) {
  const auto left = budget.time_left();
  if (!left || *left >= report::kGraphvizLimit) return report::save_picture(file, dot);
  try {
    report::save_picture(file, dot, std::chrono::ceil<std::chrono::milliseconds>(*left));
  } catch (const ResourceError&) {
    budget.check();
    throw;
  }
}

}  // namespace farside::cli
