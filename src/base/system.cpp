#include "base/system.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <system_error>
#include <utility>

#include "farside/error.hpp"

namespace farside::base {
namespace {

std::span<std::byte> map(std::size_t size, int flags, int fd) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (address == MAP_FAILED) {
    const int error = errno;
    throw_system_error("map " + format_bytes(size), error);
  }
  return {static_cast<std::byte*>(address), size};
}

/// The number after `label` in a file, or with no label the file's first word.
std::optional<std::size_t> number_in(const char* path, std::string_view label = {}) {
  std::ifstream file(path);
  for (std::string word; !label.empty() && word != label && file >> word;) {
  }
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// The inode that identifies the namespace at `path`, or 0 if there is none.
ino_t namespace_at(const char* path) {
  struct stat status = {};
  return stat(path, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Mapping::Mapping(std::size_t size)
    : bytes_(map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1)) {}

Mapping::Mapping(const Descriptor& file, std::size_t size)
    : bytes_(map(size, MAP_SHARED, file.get())) {}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void throw_system_error(std::string_view action, int error) {
  const char* remedy = error == EMFILE   ? "; raise the limit with `ulimit -n`"
                       : error == ENOMEM ? "; use less memory, or raise `ulimit -v`"
                                         : "";
  throw ResourceError(
      fmt::format("cannot {}: {}{}", action, std::generic_category().message(error), remedy));
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the library sets none
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::int64_t> environment_number(const char* name, std::int64_t least,
                                               std::int64_t most) {
  const std::optional<std::string> text = environment(name);
  if (!text) return std::nullopt;
  std::int64_t value = 0;
  const char* last = text->data() + text->size();
  const auto [end, error] = std::from_chars(text->data(), last, value);
  if (error != std::errc() || end != last || value < least || value > most) {
    throw UsageError(
        fmt::format("{} is \"{}\"; set it to a number from {} to {}", name, *text, least, most));
  }
  return value;
}

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::size_t available_memory() {
  const auto kibibytes = number_in("/proc/meminfo", "MemAvailable:");
  const std::size_t machine = kibibytes ? *kibibytes * 1024 : std::numeric_limits<size_t>::max();
  const auto limit = number_in("/sys/fs/cgroup/memory.max");
  if (!limit) return machine;
  const std::size_t used = number_in("/sys/fs/cgroup/memory.stat", "anon").value_or(0) +
                           number_in("/sys/fs/cgroup/memory.stat", "shmem").value_or(0);
  return std::min(machine, *limit - std::min(*limit, used));
}

std::string format_bytes(std::size_t bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits.at(unit));
}

std::string network_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  const ino_t network = namespace_at("/proc/thread-self/ns/net");
  if (boot.empty() || network == 0) return {};
  return fmt::format("{} {:x} {:x}", boot, network, geteuid());
}

std::string machine_identity() {
  std::string identity =
      fmt::format("{} {:x} {:x}", network_identity(), namespace_at("/proc/self/ns/pid"),
                  namespace_at("/proc/self/ns/user"));
  // As with ptrace, a user other than root also needs the same group and a dumpable process.
  if (geteuid() != 0) {
    identity += fmt::format(" {:x} {:x}", getegid(), prctl(PR_GET_DUMPABLE) == 1 ? 0 : getpid());
  }
  return identity;
}

// RTLD_GLOBAL, because such a library's own plug-ins look for its symbols.
SharedLibrary::SharedLibrary(std::string file, const std::string& package)
    : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
  if (handle_ != nullptr) return;
  const char* cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  throw ResourceError(fmt::format("cannot load {}; install {}", cause, package));
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address != nullptr) return address;
  throw ResourceError(fmt::format("{} has no function {}; install a newer version", file_, name));
}

}  // namespace farside::base
