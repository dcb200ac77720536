#pragma once

#include <array>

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

/// While it lives, a node accounts for what the thread that made it does.
class KnownThread {
 public:
  KnownThread();
  KnownThread(const KnownThread&) = delete;
  KnownThread& operator=(const KnownThread&) = delete;
  ~KnownThread();

 private:
  int id_;
};

/// Empties the store buffer of every thread of the process, where the kernel has membarrier(2).
void fence_all_threads();

/// True if the process has a thread that is neither of these, and that may do something by itself:
/// one that is not waiting for another thread without a time limit.
bool unknown_thread_may_act();

}  // namespace farside::base
