#include "check/crew.hpp"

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

/// A part of a message. The socket keeps each whole, however many members write at once.
struct Packet {
  pid_t sender = 0;
  std::uint32_t size = 0;  ///< A message ends with a packet that is not full.
  std::array<char, 8192> bytes = {};
};

/// Or each copy would write what is buffered.
void flush_output() {
  std::fflush(stdout);
  std::fflush(stderr);
}

}  // namespace

Crew::Crew(int size, const std::function<std::string(Crew&)>& work) : size_(size) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    base::throw_system_error("make a socket for the checker's workers");
  }
  inbox_ = base::Descriptor(ends[0]);
  outbox_ = base::Descriptor(ends[1]);
  reserve_seat();
  flush_output();
  const pid_t caller = getpid();
  keeper_ = ::fork();
  if (keeper_ < 0) base::throw_system_error("start the checker's workers");
  if (keeper_ == 0) keep(caller, work);
  outbox_ = {};
}

Crew::~Crew() {
  if (!done_) kill(keeper_, SIGTERM);
  TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
}

std::optional<std::string> Crew::receive(std::chrono::milliseconds patience) {
  pollfd inbox = {.fd = inbox_.get(), .events = POLLIN, .revents = 0};
  while (!done_ && poll(&inbox, 1, static_cast<int>(patience.count())) > 0) {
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

std::optional<std::string> Crew::loss() const {
  if (roll_->members == 0) return std::nullopt;
  const int status = roll_->lost_status;
  if (status == -1) return "a worker process was lost";
  if (WIFEXITED(status)) {
    return fmt::format("a worker process exited early, with status {}", WEXITSTATUS(status));
  }
  return fmt::format("a worker process was killed by signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

// The keeper.

void Crew::keep(pid_t caller, const std::function<std::string(Crew&)>& work) noexcept {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != caller || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) _exit(1);
  inbox_ = {};
  keeper_ = getpid();
  if (::fork() == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    take_seat(0);
    leave(work(*this));
  }
  reap_all();
  shutdown(outbox_.get(), SHUT_WR);  // another thread of the caller may have forked with it open
  _exit(0);
}

void Crew::reap_all() {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  sigaddset(&awaited, SIGTERM);
  auto& seats = roll_->seats;
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) >= 0;) {
    if (ended == 0) {
      if (sigwaitinfo(&awaited, nullptr) == SIGTERM) dismiss();
    } else if (auto* seat = std::find(seats.begin(), seats.end(), ended); seat != seats.end()) {
      *seat = kReserved;
      if (!roll_->dismissed) roll_->lost_status = status;
      dismiss();
    }
  }
}

/// A seated member is the keeper's unreaped child, so its id is still its own.
void Crew::dismiss() {
  roll_->dismissed = true;
  for (const pid_t member : roll_->seats) {
    if (member > 0) kill(member, SIGKILL);
  }
}

// A member.

/// Forks twice, so that the keeper adopts the copy at once.
Crew::Forked Crew::fork() {
  const std::optional<std::size_t> seat = reserve_seat();
  if (!seat) return Forked::kNot;
  flush_output();
  const pid_t go_between = ::fork();
  if (go_between == 0) {
    const pid_t parent = getpid();
    if (const pid_t copy = ::fork(); copy != 0) _exit(copy < 0 ? 1 : 0);
    while (getppid() == parent) std::this_thread::sleep_for(std::chrono::microseconds(20));
    take_seat(*seat);
    return Forked::kCopy;
  }
  int status = 0;
  if (go_between > 0) TEMP_FAILURE_RETRY(waitpid(go_between, &status, 0));
  // If it was killed, there may be a copy. If there is none, the reserved seat shows as a loss.
  if (go_between > 0 && (status == 0 || WIFSIGNALED(status))) return Forked::kOriginal;
  free_seat(*seat);
  return Forked::kNot;
}

std::optional<std::size_t> Crew::reserve_seat() {
  for (std::size_t seat = 0; seat < static_cast<std::size_t>(size_); ++seat) {
    if (pid_t free = kFree; roll_->seats[seat].compare_exchange_strong(free, kReserved)) {
      ++roll_->members;
      return seat;
    }
  }
  return std::nullopt;
}

void Crew::free_seat(std::size_t seat) {
  roll_->seats[seat] = kFree;
  --roll_->members;
}

void Crew::take_seat(std::size_t seat) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper_) _exit(1);
  seat_ = seat;
  roll_->seats[seat] = getpid();
  if (roll_->dismissed) _exit(1);  // the keeper may have passed this seat already
}

void Crew::leave(std::string_view message) {
  flush_output();
  Packet packet = {.sender = getpid()};
  do {
    packet.size =
        static_cast<std::uint32_t>(message.copy(packet.bytes.data(), packet.bytes.size()));
    message.remove_prefix(packet.size);
    if (TEMP_FAILURE_RETRY(send(outbox_.get(), &packet, sizeof packet, MSG_NOSIGNAL)) < 0) _exit(1);
  } while (packet.size == packet.bytes.size());
  free_seat(seat_);
  _exit(0);
}

}  // namespace farside::checker
