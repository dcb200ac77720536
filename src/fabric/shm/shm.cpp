#include "fabric/shm/shm.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <vector>

#include "base/system.hpp"
#include "base/wire.hpp"
#include "fabric/shm/endpoint.hpp"
#include "farside/error.hpp"

namespace farside::fabric::shm {
namespace {

constexpr detail::Key kAnyKey = 1;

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

class SharedSegment final : public Segment {
 public:
  explicit SharedSegment(std::size_t size) : file_(anonymous_file(size)), mapping_(file_, size) {}

  [[nodiscard]] Place place() const override { return {mapping_.data(), kAnyKey}; }

  [[nodiscard]] std::string descriptor() const override {
    const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), file_.get());
    return base::Writer().text(path).number(inode_of(file_)).take();
  }

  void clear(std::size_t offset, std::size_t size) override {
    constexpr std::size_t kWorthReturning = 64 << 10;
    if (size < kWorthReturning ||
        fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(offset), static_cast<off_t>(size)) != 0) {
      std::memset(mapping_.data() + offset, 0, size);
    }
  }

 private:
  base::Descriptor file_;
  base::Mapping mapping_;
};

class UserMemory final : public Memory {
 public:
  explicit UserMemory(std::byte* start) : start_(start) {}

  [[nodiscard]] Place place() const override { return {start_, kAnyKey}; }

 private:
  std::byte* start_;
};

class ShmFabric final : public Fabric {
 public:
  explicit ShmFabric(Control& control) : control_(control) {}

  std::unique_ptr<Segment> allocate(std::size_t size) override {
    return std::make_unique<SharedSegment>(size);
  }

  std::unique_ptr<Memory> pin(std::span<std::byte> memory) override {
    return std::make_unique<UserMemory>(memory.data());
  }

  Window import(Rank owner, std::string_view descriptor, std::size_t size) override {
    base::Reader reader(descriptor);
    const std::string path(reader.text());
    const base::Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    const int error = file ? ENOENT : errno;
    if (inode_of(file) != reader.number()) {         // the owner's process id may have been reused
      if (error != EMFILE) control_.ask(owner, {});  // throws if the owner is gone
      base::throw_system_error(fmt::format("open the memory of rank {}, {}", owner, path), error);
    }
    const std::scoped_lock lock(mutex_);
    return {reinterpret_cast<std::uint64_t>(imported_.emplace_back(file, size).data()), 0};
  }

  std::unique_ptr<Endpoint> open_endpoint() override {
    return std::make_unique<ShmEndpoint>(control_.rank());
  }

  std::string answer(Rank /*from*/, std::string_view /*request*/) override { return {}; }

 private:
  Control& control_;
  std::mutex mutex_;
  std::vector<base::Mapping> imported_;
};

}  // namespace

std::unique_ptr<Fabric> open(Control& control) { return std::make_unique<ShmFabric>(control); }

}  // namespace farside::fabric::shm
