#include "base/threads.hpp"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <string>

namespace farside::base {
namespace {

constexpr std::string_view kPrefix = "farside:";
constexpr std::string_view kTasks = "/proc/self/task";

struct Known {
  std::mutex mutex;
  std::multiset<std::pair<std::string, int>> ids;
};

Known& known() {
  static Known* const threads = [] {  // never destroyed, since threads may outlive `main`
    pthread_atfork([] { known().mutex.lock(); }, [] { known().mutex.unlock(); },
                   [] { known().mutex.unlock(); });
    return new Known;
  }();
  return *threads;
}

bool is_known(const std::string& job, int id) {
  const std::scoped_lock lock(known().mutex);
  return known().ids.contains({job, id});
}

bool is_the_librarys(const std::filesystem::path& task) {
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
  const std::scoped_lock lock(known().mutex);
  known().ids.insert(job_and_id_);
}

KnownThread::~KnownThread() {
  const std::scoped_lock lock(known().mutex);
  known().ids.erase(known().ids.find(job_and_id_));
}

void fence_all_threads() {
  syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
  syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

bool unknown_thread_may_act(const std::string& job) try {
  for (const std::filesystem::path& task : std::filesystem::directory_iterator(kTasks)) {
    const int id = std::stoi(task.filename());
    if (!is_known(job, id) && !is_the_librarys(task) && !joined_by(id)) return true;
  }
  return false;
} catch (const std::filesystem::filesystem_error&) {
  return true;
}

}  // namespace farside::base
