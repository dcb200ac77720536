#pragma once

#include <string>
#include <string_view>

namespace farside::cli {

/// Picks what explains a death out of a program's standard error, which may have any length.
class LastWords {
 public:
  void hear(std::string_view output);

  /// What the last failed `assert` or `std::terminate` printed, or nothing.
  [[nodiscard]] const std::string& abort_message() const { return abort_message_; }
  [[nodiscard]] const std::string& last_line() const { return line_.empty() ? last_line_ : line_; }

 private:
  static constexpr std::size_t kMaxLineBytes = 4096;  ///< Of a longer line, the end is kept.

  void end_line();

  std::string line_;
  std::string last_line_;
  std::string abort_message_;
};

}  // namespace farside::cli
