#pragma once

// Facts about this process's threads. The deadlock detector needs to know whether any can still
// act.

#include <array>
#include <optional>
#include <string>
#include <utility>

namespace farside::base {

/// Threads that start in this scope are the library's own, and so are those that they start. They
/// are known by their name, which begins with "farside:".
class LibraryThreads {
 public:
  LibraryThreads();
  LibraryThreads(const LibraryThreads&) = delete;
  LibraryThreads& operator=(const LibraryThreads&) = delete;
  ~LibraryThreads();

 private:
  std::array<char, 16> former_name_ = {};
};

/// While it lives, a node of `job` tracks whether the thread that made it is blocked.
class KnownThread {
 public:
  explicit KnownThread(const std::string& job);
  KnownThread(const KnownThread&) = delete;
  KnownThread& operator=(const KnownThread&) = delete;
  ~KnownThread();

 private:
  std::pair<std::string, int> job_and_id_;
};

/// Empties the store buffer of every thread of the process, with membarrier(2). Returns false and
/// sets `errno` if the kernel refuses, which `can_fence_all_threads` finds out more cheaply.
bool fence_all_threads();
bool can_fence_all_threads();

/// The id of the thread that `thread` is joining, if any. Both are the kernel's thread ids.
std::optional<int> joined_by(int thread);

/// True if the process has a thread that is neither the library's nor known to `job`, and that is
/// not joining another. A thread in any other wait counts, since a signal handler may end that.
bool unknown_thread_may_act(const std::string& job);

}  // namespace farside::base
