#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

namespace farside::cli {

/// A line of progress on standard error, if that is a terminal. It is erased at the end.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { show({}); }

  void show(const std::string& text) {
    if (is_terminal_ && text != shown_) std::fprintf(stderr, "\r%s\033[K", text.c_str());
    shown_ = text;
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::string shown_;
};

}  // namespace farside::cli
