#pragma once

// Running other programs from a test.

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "base/system.hpp"

namespace farside::testing {

using Words = std::vector<std::string>;

/// How long a test waits for another process before it fails.
inline constexpr std::chrono::seconds kProcessPatience{60};

struct Outcome {
  int status = 0;  ///< The exit status, or 128 plus the signal that ended the process.
  std::string out;
  std::string err;
};

/// A program in a process group of its own, with `input` as its stdin and its output captured.
class Subprocess {
 public:
  explicit Subprocess(Words command, const std::string& input = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;

  /// Kills the group if the program still runs.
  ~Subprocess();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Waits until stdout holds `count` whole lines, and returns its lines. Throws if it never does.
  Words await_lines(std::size_t count) const;

  /// Waits for the program to end. Throws if it does not.
  Outcome finish();

 private:
  base::Descriptor out_;
  base::Descriptor err_;
  pid_t pid_ = 0;
};

Outcome run_command(Words command, const std::string& input = {});

/// Runs the `farside` command of this build.
Outcome run_farside(Words arguments, const std::string& input = {});

/// Polls `holds` until it does, or kProcessPatience is over.
bool comes_true(const std::function<bool()>& holds);

/// The state letter in /proc, such as 'S' or 'T'; 'X' if the process has ended.
char process_state(pid_t pid);

/// How many descriptors this process holds.
std::ptrdiff_t open_files();

Words lines_of(const std::string& text);

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

}  // namespace farside::testing
