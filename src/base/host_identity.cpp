#include "base/host_identity.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace farside::base {
namespace {

/// 0 if there is none.
ino_t namespace_at(const char* path) {
  struct stat status = {};
  return stat(path, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

std::string network_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  const ino_t network = namespace_at("/proc/thread-self/ns/net");
  if (boot.empty() || network == 0) return {};
  return fmt::format("{} {:x} {:x}", boot, network, geteuid());
}

std::string host_identity() {
  std::string identity =
      fmt::format("{} {:x} {:x}", network_identity(), namespace_at("/proc/self/ns/pid"),
                  namespace_at("/proc/self/ns/user"));
  // As for ptrace, all but root also need the same group, and a process that is dumpable.
  if (geteuid() != 0) {
    identity += fmt::format(" {:x} {:x}", getegid(), prctl(PR_GET_DUMPABLE) == 1 ? 0 : getpid());
  }
  return identity;
}

}  // namespace farside::base
