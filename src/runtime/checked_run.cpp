#include "runtime/checked_run.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <mutex>

#include "base/system.hpp"
#include "check/native/fiber.hpp"
#include "check/native/report_codec.hpp"
#include "check/native/traps.hpp"
#include "farside/error.hpp"
#include "runtime/check_protocol.hpp"

namespace farside::runtime {
namespace {

using Kind = Notice::Kind;

int inherited(const char* variable) {
  return static_cast<int>(base::environment_number(variable, 0, INT_MAX).value_or(-1));
}

/// The descriptors that the command has passed down.
class Channel {
 public:
  /// The program or a wrapper may have closed them, and reused their numbers.
  Channel() {
    struct stat pipe = {};
    const int seals = fcntl(request_, F_GET_SEALS);
    const bool is_sealed = seals > 0 && (seals & F_SEAL_WRITE) != 0;
    if (is_sealed && fstat(notices_, &pipe) == 0 && S_ISFIFO(pipe.st_mode)) return;
    throw UsageError(fmt::format(
        "the files that `farside check` passed in {} and {} are closed; leave them open",
        kRequestVariable, kNoticeVariable));
  }

  [[nodiscard]] CheckRequest request() const {
    struct stat file = {};
    fstat(request_, &file);
    std::string bytes(static_cast<std::size_t>(file.st_size), '\0');
    if (pread(request_, bytes.data(), bytes.size(), 0) != file.st_size) {
      base::throw_system_error("read the request of `farside check`");
    }
    return decode_request(bytes);
  }

  /// Keeps a wrapper's other processes waiting until `unlock`, so that notices do not mix.
  void lock() const { set_lock(F_WRLCK); }
  void unlock() const { set_lock(F_UNLCK); }

  /// Counts the calls of `run` in all of a wrapper's processes, which share the file's offset. A
  /// debugger may start one process many times, so each of those counts from 0.
  [[nodiscard]] std::uint64_t number_run() const {
    static std::uint64_t in_this_process = 0;
    if (checker::is_debugged()) return in_this_process++;
    return static_cast<std::uint64_t>(lseek(request_, 1, SEEK_CUR) - 1);
  }

  void send(Kind kind, std::string body = {}) const {
    const std::string bytes = encode_notice({kind, std::move(body)});
    for (std::string_view rest = bytes; !rest.empty();) {
      const ssize_t count = TEMP_FAILURE_RETRY(write(notices_, rest.data(), rest.size()));
      if (count < 0) base::throw_system_error("report to `farside check`");
      rest.remove_prefix(static_cast<std::size_t>(count));
    }
  }

 private:
  void set_lock(short type) const {
    struct flock whole_file = {};
    whole_file.l_type = type;
    TEMP_FAILURE_RETRY(fcntl(request_, F_SETLKW, &whole_file));
  }

  int request_ = inherited(kRequestVariable);
  int notices_ = inherited(kNoticeVariable);
};

int check_and_report(const Channel& channel, const std::function<void(Node&)>& body,
                     int max_threads) {
  auto [options, replayed_run] = channel.request();
  if (!options.replay.empty() && channel.number_run() != replayed_run) {
    channel.send(Kind::kSkipped);
    return 0;
  }
  options.max_threads = max_threads;
  options.on_progress = [&](const CheckProgress& progress) {
    channel.send(Kind::kProgress, encode_progress(progress));
  };
  channel.send(Kind::kStarted);
  const CheckReport report = check(options, body);
  channel.send(Kind::kReport, checker::encode_report(report));
  return report.verdict == Verdict::kViolation ? 1 : 0;
}

[[noreturn]] void refuse(const char* reason) {
  Channel().send(Kind::kUnmodelled, reason);
  throw UsageError(reason);
}

}  // namespace

bool is_checked() { return base::environment(kRequestVariable).has_value(); }

int run_checked(const std::function<void(Node&)>& body, const JobOptions& options) try {
  if (checker::Fiber::running() != nullptr) {
    refuse("the checker cannot model a farside::run inside another");
  }
  if (options.rank || options.size) {
    refuse(
        "the checker cannot model a program that chooses its own rank or size; leave "
        "JobOptions::rank and JobOptions::size unset");
  }
  static std::mutex one_thread;
  const Channel channel;
  const std::lock_guard among_threads(one_thread);
  const std::lock_guard among_processes(channel);
  try {
    return check_and_report(channel, body, options.max_threads);
  } catch (const UsageError& error) {
    channel.send(Kind::kRefused, error.what());
  } catch (const std::exception& error) {
    channel.send(Kind::kUnmodelled, fmt::format("the checker could not go on: {}", error.what()));
  }
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "farside: %s\n", error.what());
  return 1;
}

void refuse_job() {
  refuse(
      "the checker cannot model a program that constructs a farside::Job; pass the nodes' work to "
      "farside::run, or to farside::check in a test");
}

}  // namespace farside::runtime
