#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "support/command.hpp"

namespace farside::testing {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

/// `farside check -n 2 OPTIONS -- cases ARGUMENTS`.
inline Words check_line(const Words& arguments, const Words& options = {}) {
  Words line = {FARSIDE_COMMAND, "check", "-n", "2"};
  line.insert(line.end(), options.begin(), options.end());
  line.insert(line.end(), {"--", FARSIDE_TEST_PROGRAMS "/check_cases"});
  line.insert(line.end(), arguments.begin(), arguments.end());
  return line;
}

inline Outcome check_case(const std::string& name, const Words& options = {}) {
  return run_command(check_line({name}, options), "input");
}

/// A name for a file, which is removed at the end of the test.
struct ScratchFile {
  explicit ScratchFile(const std::string& suffix)
      : path(::testing::TempDir() + "farside-check-" + std::to_string(getpid()) + suffix) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::filesystem::remove(path); }

  std::string path;
};

}  // namespace farside::testing
