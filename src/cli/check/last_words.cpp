#include "cli/check/last_words.hpp"

namespace farside::cli {

void LastWords::hear(std::string_view output) {
  while (!output.empty()) {
    const std::size_t newline = output.find('\n');
    line_ += output.substr(0, newline);
    if (line_.size() > kMaxLineBytes) line_.erase(0, line_.size() - kMaxLineBytes);
    if (newline == std::string_view::npos) return;
    end_line();
    output.remove_prefix(newline + 1);
  }
}

void LastWords::end_line() {
  constexpr std::string_view kWhat = "  what():  ";
  constexpr std::size_t kAbsent = std::string::npos;
  const std::size_t terminate = line_.find("terminate called ");
  if (line_.find(": Assertion ") != kAbsent && line_.ends_with(" failed.")) {
    abort_message_ = line_;
  } else if (terminate != kAbsent &&
             !line_.ends_with("recursively")) {  // as any but the first says
    abort_message_ = line_.substr(terminate);
  } else if (line_.starts_with(kWhat) && last_line_.ends_with(abort_message_)) {
    abort_message_ += ": " + line_.substr(kWhat.size());
  }
  if (!line_.empty()) last_line_ = line_;
  line_.clear();
}

}  // namespace farside::cli
