#include "fabric/shm/tenancy.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace farside::fabric::shm {
namespace {

constexpr off_t kBytesPerRank = off_t{1} << 32;

struct flock lock_on(short type, off_t start, off_t length) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
}

struct flock all_of(Rank rank) { return lock_on(F_WRLCK, rank * kBytesPerRank, kBytesPerRank); }

bool take(const base::Descriptor& file, struct flock lock) {
  if (fcntl(file.get(), F_OFD_SETLK, &lock) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) base::throw_system_error("lock a shared segment");
  return false;
}

/// 0 if there is none.
pid_t tenant(const base::Descriptor& file, Rank rank) {
  struct flock lock = all_of(rank);
  if (fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return 0;
  return static_cast<pid_t>(lock.l_start % kBytesPerRank);
}

}  // namespace

bool move_in(const base::Descriptor& file, Rank rank) {
  return take(file, lock_on(F_RDLCK, rank * kBytesPerRank + getpid(), 1));
}

bool try_lock_out(const base::Descriptor& file, Rank rank) { return take(file, all_of(rank)); }

void end_tenant(const base::Descriptor& file, Rank rank, const std::function<void()>& before) {
  const pid_t id = tenant(file, rank);
  if (id == 0 || id == getpid()) return;
  const base::Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, id, 0)));
  // If the lock is still there, the id has not passed to another process.
  if (process && tenant(file, rank) == id) {
    before();
    syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
  }
}

}  // namespace farside::fabric::shm
