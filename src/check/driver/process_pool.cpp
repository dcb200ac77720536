#include "check/driver/process_pool.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

namespace farside::checker {
namespace {

/// A part of a message. The socket keeps each whole, however many workers write at once.
struct Packet {
  pid_t sender = 0;
  std::uint32_t size = 0;  ///< A message ends with a packet that is not full.
  std::array<char, 8192> bytes = {};
};

/// Call it before a fork, or each copy would write what is buffered.
void flush_output() {
  std::fflush(stdout);
  std::fflush(stderr);
}

}  // namespace

ProcessPool::ProcessPool(int size, const std::function<std::string(ProcessPool&)>& work)
    : size_(size) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    base::throw_system_error("make a socket for the checker's workers");
  }
  inbox_ = base::Descriptor(ends[0]);
  outbox_ = base::Descriptor(ends[1]);
  reserve_slot();
  flush_output();
  const pid_t owner = getpid();
  reaper_ = ::fork();
  if (reaper_ < 0) base::throw_system_error("start the checker's workers");
  if (reaper_ == 0) run_reaper(owner, work);
  outbox_ = {};
}

ProcessPool::~ProcessPool() {
  if (!done_) kill(reaper_, SIGTERM);
  TEMP_FAILURE_RETRY(waitpid(reaper_, nullptr, 0));
}

std::optional<std::string> ProcessPool::receive(std::chrono::milliseconds timeout) {
  pollfd inbox = {.fd = inbox_.get(), .events = POLLIN, .revents = 0};
  while (!done_ && poll(&inbox, 1, static_cast<int>(timeout.count())) > 0) {
    Packet packet;
    done_ = TEMP_FAILURE_RETRY(recv(inbox_.get(), &packet, sizeof packet, 0)) <= 0;
    if (done_) break;
    arriving_[packet.sender].append(packet.bytes.data(), packet.size);
    if (packet.size < packet.bytes.size()) {
      return std::move(arriving_.extract(packet.sender).mapped());
    }
  }
  return std::nullopt;
}

std::optional<std::string> ProcessPool::lost_worker() const {
  if (state_->workers == 0) return std::nullopt;
  const int status = state_->lost_status;
  if (status == -1) return "a worker process was lost";
  if (WIFEXITED(status)) {
    return fmt::format("a worker process exited early, with status {}", WEXITSTATUS(status));
  }
  return fmt::format("a worker process was killed by signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

// The reaper.

void ProcessPool::run_reaper(pid_t owner,
                             const std::function<std::string(ProcessPool&)>& work) noexcept {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != owner || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) _exit(1);
  inbox_ = {};
  reaper_ = getpid();
  if (::fork() == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    take_slot(0);
    send_and_exit(work(*this));
  }
  reap_all();
  shutdown(outbox_.get(), SHUT_WR);  // another thread of the owner may have forked with it open
  _exit(0);
}

void ProcessPool::reap_all() {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  sigaddset(&awaited, SIGTERM);
  auto& slots = state_->slots;
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) >= 0;) {
    if (ended == 0) {
      if (sigwaitinfo(&awaited, nullptr) == SIGTERM) kill_workers();
    } else if (auto* slot = std::find(slots.begin(), slots.end(), ended); slot != slots.end()) {
      *slot = kReserved;
      if (!state_->is_stopping) state_->lost_status = status;
      kill_workers();
    }
  }
}

/// A worker that has a slot is the reaper's unreaped child, so its process id has not been reused.
void ProcessPool::kill_workers() {
  state_->is_stopping = true;
  for (const pid_t worker : state_->slots) {
    if (worker > 0) kill(worker, SIGKILL);
  }
}

// A worker.

/// Forks twice, so that the reaper adopts the copy at once.
ProcessPool::Forked ProcessPool::fork() {
  const std::optional<std::size_t> slot = reserve_slot();
  if (!slot) return Forked::kNot;
  flush_output();
  const pid_t intermediate = ::fork();
  if (intermediate == 0) {
    const pid_t parent = getpid();
    if (const pid_t copy = ::fork(); copy != 0) _exit(copy < 0 ? 1 : 0);
    while (getppid() == parent) std::this_thread::sleep_for(std::chrono::microseconds(20));
    take_slot(*slot);
    return Forked::kCopy;
  }
  int status = 0;
  if (intermediate > 0) TEMP_FAILURE_RETRY(waitpid(intermediate, &status, 0));
  // If the intermediate process was killed, the copy may exist. If it does not, its reserved slot
  // makes the pool report a lost worker.
  if (intermediate > 0 && (status == 0 || WIFSIGNALED(status))) return Forked::kOriginal;
  free_slot(*slot);
  return Forked::kNot;
}

std::optional<std::size_t> ProcessPool::reserve_slot() {
  for (std::size_t slot = 0; slot < static_cast<std::size_t>(size_); ++slot) {
    if (pid_t free = kFree; state_->slots[slot].compare_exchange_strong(free, kReserved)) {
      ++state_->workers;
      return slot;
    }
  }
  return std::nullopt;
}

void ProcessPool::free_slot(std::size_t slot) {
  state_->slots[slot] = kFree;
  --state_->workers;
}

void ProcessPool::take_slot(std::size_t slot) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != reaper_) _exit(1);
  slot_ = slot;
  state_->slots[slot] = getpid();
  if (state_->is_stopping) _exit(1);  // the reaper may have passed this slot already
}

void ProcessPool::send_and_exit(std::string_view message) {
  flush_output();
  Packet packet = {.sender = getpid()};
  do {
    packet.size =
        static_cast<std::uint32_t>(message.copy(packet.bytes.data(), packet.bytes.size()));
    message.remove_prefix(packet.size);
    if (TEMP_FAILURE_RETRY(send(outbox_.get(), &packet, sizeof packet, MSG_NOSIGNAL)) < 0) _exit(1);
  } while (packet.size == packet.bytes.size());
  free_slot(slot_);
  _exit(0);
}

}  // namespace farside::checker
