#include "base/threads.hpp"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "base/fork.hpp"
#include "farside/detail/direct.hpp"

[[gnu::tls_model("initial-exec")]] constinit thread_local farside::detail::ThreadState
    farside::detail::this_thread;
bool farside::detail::stores_are_untracked = false;

namespace farside::base {
namespace {

constexpr std::string_view kPrefix = "farside:";
constexpr std::string_view kTasks = "/proc/self/task";

/// Pairs of a job and a thread's id. Guarded by `hold_off_forks`, and never destroyed, since
/// threads may outlive `main`.
std::multiset<std::pair<std::string, int>>& known_threads() {
  static auto* const threads = new std::multiset<std::pair<std::string, int>>;
  return *threads;
}

bool is_known(const std::string& job, int id) {
  const auto lock = hold_off_forks();
  return known_threads().contains({job, id});
}

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

bool is_library_thread(const std::filesystem::path& task) {
  std::string name;
  std::getline(std::ifstream(task / "comm"), name);
  return name.starts_with(kPrefix);
}

}  // namespace

/// The file holds the number and the arguments of the system call in progress, as proc(5) says. A
/// join waits, with no time limit, while a futex holds the other thread's id.
std::optional<int> joined_by(int thread) {
  const std::filesystem::path tasks = kTasks;
  long call = -1;
  std::uint64_t futex = 0;
  std::uint64_t operation = 0;
  std::uint64_t value = 0;
  std::uint64_t timeout = 1;
  std::ifstream(tasks / std::to_string(thread) / "syscall") >> call >> std::hex >> futex >>
      operation >> value >> timeout;
  std::error_code unreadable;
  const bool joins = call == SYS_futex && (operation & FUTEX_PRIVATE_FLAG) == 0 && timeout == 0 &&
                     exists(tasks / std::to_string(value), unreadable);
  return joins ? std::optional(static_cast<int>(value)) : std::nullopt;
}

LibraryThreads::LibraryThreads() {
  prctl(PR_GET_NAME, former_name_.data());
  prctl(PR_SET_NAME, "farside:library");
}

LibraryThreads::~LibraryThreads() { prctl(PR_SET_NAME, former_name_.data()); }

KnownThread::KnownThread(const std::string& job) : job_and_id_(job, gettid()) {
  const auto lock = hold_off_forks();
  known_threads().insert(job_and_id_);
}

KnownThread::~KnownThread() {
  const auto lock = hold_off_forks();
  known_threads().erase(known_threads().find(job_and_id_));
}

bool can_fence_all_threads() {
  const long commands = membarrier(MEMBARRIER_CMD_QUERY);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

/// A process's first registration can take milliseconds, so it is left until it is needed.
bool fence_all_threads() {
  return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
         membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
}

bool unknown_thread_may_act(const std::string& job) try {
  for (const std::filesystem::path& task : std::filesystem::directory_iterator(kTasks)) {
    const int id = std::stoi(task.filename());
    if (!is_known(job, id) && !is_library_thread(task) && !joined_by(id)) return true;
  }
  return false;
} catch (const std::filesystem::filesystem_error&) {
  return true;
}

}  // namespace farside::base
