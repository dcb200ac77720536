#include "fabric/shm/shm.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "base/codec.hpp"
#include "base/fork.hpp"
#include "base/system.hpp"
#include "fabric/shm/endpoint.hpp"
#include "farside/error.hpp"

namespace farside::fabric::shm {
namespace {

/// How long a failed node has to give up its mappings, and how long its process then has to end.
constexpr std::chrono::seconds kWithdrawWithin(1);
constexpr std::chrono::seconds kExitWithin(10);

using File = std::shared_ptr<const base::Descriptor>;

/// Where a peer finds a segment's file: at /proc/PROCESS/fd/DESCRIPTOR.
struct FileLocation {
  pid_t process = 0;
  int descriptor = 0;
  std::uint64_t inode = 0;

  MSGPACK_DEFINE(process, descriptor, inode)
};

std::uint64_t inode_of(const base::Descriptor& file) {
  struct stat status = {};
  return fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

/// A file without a name: only its user can open it, and it vanishes with the last process that
/// holds it, however that ends.
base::Descriptor anonymous_file(std::size_t size) {
  base::Descriptor file(memfd_create("farside", MFD_CLOEXEC));
  if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    base::throw_system_error("make a shared segment");
  }
  return file;
}

// File locks record who has a segment mapped. A node that maps it locks one byte of the file, at an
// offset that encodes its rank and its process id. The lock belongs to the open file, so the kernel
// drops it exactly when the mapping goes. An owner that has locked all of a rank's bytes therefore
// knows that the rank has no mapping, and can make none.

constexpr off_t kBytesPerRank = off_t{1} << 32;

struct flock lock_on(short type, off_t start, off_t length) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
}

struct flock lock_on_rank(Rank rank) {
  return lock_on(F_WRLCK, rank * kBytesPerRank, kBytesPerRank);
}

bool try_lock(const base::Descriptor& file, struct flock lock) {
  if (fcntl(file.get(), F_OFD_SETLK, &lock) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) base::throw_system_error("lock a shared segment");
  return false;
}

/// The process in which `rank` has the file mapped, or 0 if there is none.
pid_t mapping_process(const base::Descriptor& file, Rank rank) {
  struct flock lock = lock_on_rank(rank);
  if (fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return 0;
  return static_cast<pid_t>(lock.l_start % kBytesPerRank);
}

/// Call it before mapping `file`. Returns false if `rank` is locked out.
bool try_lock_for_mapping(const base::Descriptor& file, Rank rank) {
  return try_lock(file, lock_on(F_RDLCK, rank * kBytesPerRank + getpid(), 1));
}

/// For the file's owner. Returns false while `rank` has the file mapped.
bool try_lock_out(const base::Descriptor& file, Rank rank) {
  return try_lock(file, lock_on_rank(rank));
}

/// Calls `before`, and kills the process in which `rank` has the file mapped, unless that is this
/// one. Nothing else takes a mapping away from a process that is not running.
void kill_mapping_process(const base::Descriptor& file, Rank rank,
                          const std::function<void()>& before) {
  const pid_t id = mapping_process(file, rank);
  if (id == 0 || id == getpid()) return;
  const base::Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, id, 0)));
  // If the lock is still there, the id has not passed to another process.
  if (process && mapping_process(file, rank) == id) {
    before();
    syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
  }
}

/// A segment that peers reach by mapping its file.
class SharedSegment final : public Segment {
 public:
  SharedSegment(File file, std::size_t size) : file_(std::move(file)), mapping_(*file_, size) {}

  [[nodiscard]] Place place() const override { return {mapping_.data(), kUnregisteredKey}; }

  [[nodiscard]] std::string descriptor() const override {
    return base::encode(FileLocation{getpid(), file_->get(), inode_of(*file_)});
  }

  bool discard(std::size_t offset, std::size_t size) override {
    return fallocate(file_->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     static_cast<off_t>(offset), static_cast<off_t>(size)) == 0;
  }

 private:
  File file_;
  base::Mapping mapping_;
};

class ShmFabric final : public Fabric {
 public:
  explicit ShmFabric(Control& control) : control_(control) {}

  [[nodiscard]] bool is_direct() const override { return true; }

  std::unique_ptr<Segment> allocate(std::size_t size, const Prepare& prepare) override {
    const File file = std::make_shared<base::Descriptor>(anonymous_file(size));
    auto segment = std::make_unique<SharedSegment>(file, size);
    if (prepare) prepare({segment->place().address, size});
    const std::scoped_lock lock(mutex_);
    for (const Rank peer : shut_out_) try_lock_out(*file, peer);  // cannot fail on a new file
    files_.push_back(file);
    return segment;
  }

  std::unique_ptr<Memory> pin(std::span<std::byte> memory) override {
    return std::make_unique<UnregisteredMemory>(memory.data());
  }

  Window import(Rank owner, std::string_view descriptor, std::size_t size) override {
    const auto where = base::decode<FileLocation>(descriptor);
    const std::string path = fmt::format("/proc/{}/fd/{}", where.process, where.descriptor);
    int error = 0;
    {
      // A child that inherited the file or the mapping would keep this node's lock on it.
      const auto no_fork = base::hold_off_forks();
      const base::Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
      if (inode_of(file) != where.inode) error = file ? ENOENT : errno;  // pids and fds are reused
      const std::scoped_lock lock(mutex_);
      if (error == 0 && !withdrawn_.contains(owner) &&
          try_lock_for_mapping(file, control_.rank())) {
        const base::Mapping& mapping = imported_[owner].emplace_back(file, size);
        madvise(mapping.data(), size, MADV_DONTFORK);
        return {reinterpret_cast<std::uint64_t>(mapping.data()), 0};
      }
    }
    if (error != EMFILE) check_present(owner);
    if (error == 0) throw PeerError(owner, "it has shut this node out");
    base::throw_system_error(fmt::format("open the memory of rank {}, {}", owner, path), error);
  }

  /// Threads may be in the middle of a copy, so private pages take the place of the shared ones.
  void withdraw_from(Rank peer) noexcept override {
    const std::scoped_lock lock(mutex_);
    if (peer == control_.rank() || !withdrawn_.insert(peer).second) return;
    for (const base::Mapping& mapping : imported_[peer]) {
      // If this fails, the peer's `shut_out` kills this process. ThreadSanitizer would take the C
      // library's mmap for a write that races with those copies.
      syscall(SYS_mmap, mapping.data(), mapping.size(), PROT_READ | PROT_WRITE,
              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
  }

  void shut_out(Rank peer) override {
    std::unique_lock lock(mutex_);
    shut_out_.insert(peer);
    const std::vector<File> files = files_;
    lock.unlock();
    const Deadline kill_at = Deadline::clock::now() + kWithdrawWithin;
    bool is_explained = false;
    const std::function<void()> explain = [&] {
      if (std::exchange(is_explained, true)) return;
      control_.before_killing(peer, "it was stopped or starved with shared memory still mapped");
    };
    for (const File& file : files) {
      while (!try_lock_out(*file, peer)) {
        control_.check(control_.rank());  // a node that has itself failed must not kill another
        const Deadline now = Deadline::clock::now();
        if (now > kill_at) kill_mapping_process(*file, peer, explain);
        if (now > kill_at + kExitWithin) {
          throw ResourceError(fmt::format(
              "cannot shut rank {} out: it still maps this node's memory; end its process", peer));
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
  }

  std::unique_ptr<Endpoint> open_endpoint() override {
    return std::make_unique<ShmEndpoint>(control_.rank());
  }

  std::string answer(Rank /*from*/, std::string_view /*request*/) override { return {}; }

 private:
  /// Throws PeerError if `peer` is gone, or has evicted this node.
  void check_present(Rank peer) {
    control_.check(peer);
    control_.ask(peer, {});
  }

  Control& control_;
  std::mutex mutex_;
  std::vector<File> files_;  ///< Of this node's segments.
  std::map<Rank, std::vector<base::Mapping>> imported_;
  std::set<Rank> withdrawn_;
  std::set<Rank> shut_out_;
};

}  // namespace

std::unique_ptr<Fabric> open(Control& control) { return std::make_unique<ShmFabric>(control); }

}  // namespace farside::fabric::shm
