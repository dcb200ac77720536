#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <new>
#include <optional>
#include <string>

#include "base/system.hpp"
#include "farside/limits.hpp"

namespace farside::checker {

/// A `T` that this process shares with the copies that it forks. Throws ResourceError.
template <class T>
class ProcessShared {
 public:
  ProcessShared() {
    void* pages =
        mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) base::throw_system_error("map memory for the checker's workers");
    value_ = new (pages) T();
  }
  ProcessShared(const ProcessShared&) = delete;
  ProcessShared& operator=(const ProcessShared&) = delete;
  ~ProcessShared() { munmap(value_, sizeof(T)); }

  T* operator->() const { return value_; }

 private:
  T* value_;
};

/// A pool of at most `size` forked *workers*, any of which may fork more. Each sends one message to
/// the process that made the pool, its *owner*, and then exits.
///
/// The owner has one child, the *reaper*, which adopts and reaps all the workers. So the owner's
/// other children are left alone, and no worker outlives the pool or its owner.
class ProcessPool {
 public:
  /// Starts a first worker, which runs `work`. That worker and each of its copies send what `work`
  /// returns to them. Throws ResourceError.
  ProcessPool(int size, const std::function<std::string(ProcessPool&)>& work);
  ProcessPool(const ProcessPool&) = delete;
  ProcessPool& operator=(const ProcessPool&) = delete;
  /// Kills the workers that are left.
  ~ProcessPool();

  // For the owner.

  /// The next message, if one arrives whole within about `timeout`.
  std::optional<std::string> receive(std::chrono::milliseconds timeout);
  /// True once every worker has ended, and every message has been received.
  [[nodiscard]] bool is_done() const { return done_; }
  /// Once the pool is done: describes the worker that ended without sending its message, if one
  /// did. The others are killed when that happens.
  [[nodiscard]] std::optional<std::string> lost_worker() const;

  // For a worker.

  enum class Forked : std::uint8_t { kNot, kOriginal, kCopy };

  [[nodiscard]] bool has_room() const { return state_->workers < size_; }
  /// Forks this worker. Returns kNot if the pool is full, or the system refuses.
  Forked fork();
  /// This worker's index. It is below `size`, and no other live worker has it.
  [[nodiscard]] std::size_t slot() const { return slot_; }

 private:
  static constexpr pid_t kFree = 0;
  static constexpr pid_t kReserved = -1;

  struct SharedState {
    std::array<std::atomic<pid_t>, limits::kMaxCheckJobs> slots;
    std::atomic<int> workers;
    std::atomic<bool> is_stopping;
    std::atomic<int> lost_status = -1;  ///< As `waitpid` gives it.
  };

  [[noreturn]] void run_reaper(pid_t owner,
                               const std::function<std::string(ProcessPool&)>& work) noexcept;
  void reap_all();
  void kill_workers();
  std::optional<std::size_t> reserve_slot();
  void free_slot(std::size_t slot);
  void take_slot(std::size_t slot);
  [[noreturn]] void send_and_exit(std::string_view message);

  int size_;
  ProcessShared<SharedState> state_;
  base::Descriptor inbox_;
  base::Descriptor outbox_;
  pid_t reaper_ = 0;
  std::size_t slot_ = 0;
  std::map<pid_t, std::string> arriving_;
  bool done_ = false;
};

}  // namespace farside::checker
