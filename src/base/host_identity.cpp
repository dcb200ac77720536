#include "base/host_identity.hpp"

#include <fmt/core.h>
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
  return fmt::format("{} {:x}", network_identity(), namespace_at("/proc/self/ns/pid"));
}

}  // namespace farside::base
