#include "membership/status.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>

#include "base/system.hpp"

namespace farside::membership {
namespace {

constexpr std::array<std::string_view, 5> kKindNames = {"joining", "started", "finished", "failed",
                                                        "abandoned"};

std::string_view next_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(line.size(), word.size() + 1));
  return word;
}

/// A program may have closed the descriptor and reused its number, or outlived its launcher.
bool is_open_pipe(int fd) {
  struct stat file = {};
  pollfd state = {.fd = fd, .events = 0, .revents = 0};
  return fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode) && poll(&state, 1, 0) == 0;
}

}  // namespace

std::string format_status(const Status& status) {
  std::string line = fmt::format(
      "{} {} {}", status.rank, kKindNames.at(static_cast<std::size_t>(status.kind)), status.cause);
  line.resize(std::min<std::size_t>(line.size(), PIPE_BUF - 1));
  std::replace(line.begin(), line.end(), '\n', ' ');
  return line + '\n';
}

std::optional<Status> parse_status(std::string_view line) {
  Status status;
  const std::string_view rank = next_word(line);
  const auto* kind = std::find(kKindNames.begin(), kKindNames.end(), next_word(line));
  if (std::from_chars(rank.begin(), rank.end(), status.rank).ec != std::errc() ||
      kind == kKindNames.end()) {
    return std::nullopt;
  }
  status.kind = static_cast<Status::Kind>(kind - kKindNames.begin());
  status.cause = line;
  return status;
}

bool report_status(const Status& status) noexcept try {
  const int fd = status_descriptor();
  if (fd < 0) return false;
  const std::string line = format_status(status);
  return TEMP_FAILURE_RETRY(write(fd, line.data(), line.size())) > 0;
} catch (const std::exception&) {
  return false;
}

int status_descriptor() noexcept try {
  const auto fd =
      static_cast<int>(base::environment_number("FARSIDE_STATUS_FD", 0, INT_MAX).value_or(-1));
  return is_open_pipe(fd) ? fd : -1;
} catch (const std::exception&) {
  return -1;
}

}  // namespace farside::membership
