#include "cli/launch/relay.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstring>

#include "cli/launch/launch.hpp"
#include "cli/launch/pipe.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

using Clock = std::chrono::steady_clock;

// How long the launcher waits for a reader that takes nothing. While the job runs, and after it has
// succeeded, there is no limit.
constexpr std::chrono::seconds kStallLimitAfterSignal{1};
constexpr std::chrono::seconds kStallLimitAfterFailure{5};

constexpr int kPollMilliseconds = 100;

/// Enough reads to empty any pipe. There is a limit, since an outside process may keep writing.
constexpr int kMaxFinalReads = 256;

bool has_data(int fd) {
  pollfd data = {.fd = fd, .events = POLLIN};
  return poll(&data, 1, 0) > 0 && (data.revents & POLLIN) != 0;
}

bool same_file(int one, int other) {
  struct stat a = {};
  struct stat b = {};
  return fstat(one, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

}  // namespace

bool Relay::Sink::wait_for_room() {
  const Clock::time_point start = Clock::now();
  while (error == 0) {
    pollfd room = {.fd = fd, .events = POLLOUT};
    if (poll(&room, 1, kPollMilliseconds) > 0) return true;
    const Clock::duration stalled = Clock::now() - start;
    if ((stalled > kStallLimitAfterSignal && interrupted()) ||
        (stalled > kStallLimitAfterFailure && (has_failed || has_data(result)))) {
      error = ETIMEDOUT;
    }
  }
  return false;
}

void Relay::Sink::write(std::string_view text) {
  while (!text.empty() && wait_for_room()) {
    // A pipe with room takes PIPE_BUF bytes without blocking.
    const ssize_t count = ::write(fd, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (count >= 0) {
      text.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR && errno != EAGAIN) {
      error = errno;
    }
  }
}

void Relay::Sink::pass_on(Source& source, std::size_t bytes) {
  if (bytes == 0) return;
  if (open_line != nullptr && open_line != &source) write("\n");
  const std::string_view text(source.pending.data(), bytes);
  write(text);
  open_line = text.ends_with('\n') ? nullptr : &source;
  source.pending.erase(0, bytes);
}

bool Relay::Source::copy_some() {
  const std::size_t known = pending.size();
  const Flow flow = read_some(reader, pending);
  const std::size_t newline = std::string_view(pending).substr(known).rfind('\n');
  if (newline != std::string_view::npos) sink->pass_on(*this, known + newline + 1);
  if (pending.size() > kMaxLineBytes) sink->pass_on(*this, pending.size());
  // If the output can no longer be written, closing the pipe tells the node so, by SIGPIPE.
  if (flow == Flow::kEnded || sink->error != 0) close();
  return flow == Flow::kData;
}

void Relay::Source::close() {
  sink->pass_on(*this, pending.size());
  reader = {};
}

Relay::Relay()
    : output_{.fd = STDOUT_FILENO},
      error_{.fd = STDERR_FILENO},
      error_sink_(same_file(STDOUT_FILENO, STDERR_FILENO) ? &output_ : &error_) {}

void Relay::add(base::Descriptor reader, int target) {
  sources_.push_back({std::move(reader), target == STDOUT_FILENO ? &output_ : error_sink_});
}

void Relay::copy_until(const base::Descriptor& result) {
  output_.result = error_.result = result.get();
  std::vector<pollfd> watched;
  do {
    watched.clear();
    for (const Source& source : sources_) watched.push_back({source.reader.get(), POLLIN, 0});
    watched.push_back({result.get(), POLLIN, 0});
    if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) {
      base::throw_system_error("wait for output");
    }
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      if (watched[i].revents != 0) sources_[i].copy_some();
    }
  } while (watched.back().revents == 0);

  for (Source& source : sources_) {
    for (int reads = 0; reads < kMaxFinalReads && source.reader && source.copy_some();) ++reads;
    source.close();
  }
}

void Relay::prepare_last_line() {
  error_sink_->has_failed = true;
  if (std::exchange(error_sink_->open_line, nullptr) != nullptr) error_sink_->write("\n");
  error_sink_->wait_for_room();
  if (error_sink_->error != ETIMEDOUT) return;
  const base::Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  dup2(nowhere.get(), STDERR_FILENO);
}

std::optional<std::string> Relay::failure() const {
  const Sink& sink = output_.error != 0 ? output_ : error_;
  if (sink.error == 0) return std::nullopt;
  return fmt::format(
      "cannot write to standard {}: {}", &sink == &output_ ? "output" : "error",
      sink.error == ETIMEDOUT ? "its reader has stalled" : std::strerror(sink.error));
}

}  // namespace farside::cli
