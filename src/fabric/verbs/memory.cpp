#include "fabric/verbs/memory.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <tuple>

#include "base/codec.hpp"
#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

bool may_lock_anything() {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets = {};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & (1U << CAP_IPC_LOCK)) != 0;
}

}  // namespace

void raise_memlock_limit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
}

std::optional<std::size_t> memlock_limit() {
  rlimit limit = {};
  const bool limited = getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return limited && !may_lock_anything() ? std::optional(limit.rlim_cur) : std::nullopt;
}

void throw_lock_error(std::string_view action, std::size_t wanted, int error) {
  rlimit limit = {};
  const bool limited = getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  if (limited && (error == ENOMEM || error == EPERM || error == EAGAIN)) {
    throw ResourceError(fmt::format(
        "cannot {}: it needs {} more of locked memory, and the memlock limit for the whole process "
        "is {}; raise it with `ulimit -l unlimited`, in /etc/security/limits.conf, with "
        "LimitMEMLOCK=infinity for a service, or with --ulimit memlock=-1 for a container",
        action, base::format_bytes(wanted), base::format_bytes(limit.rlim_cur)));
  }
  base::throw_system_error(fmt::format("{} ({})", action, base::format_bytes(wanted)), error);
}

std::string describe(Window window, bool is_relaxed) {
  return base::encode(std::tuple(window.base, window.key, is_relaxed));
}

Registration::Registration(const Device& device, std::span<std::byte> memory, Access access_by)
    : address_(memory.data()) {
  if (memory.empty()) return;
  unsigned access = IBV_ACCESS_LOCAL_WRITE;
  if (access_by != Access::kLocal) access |= kRemoteAccess;
  if (access_by == Access::kRemoteRelaxed) access |= IBV_ACCESS_RELAXED_ORDERING;
  region_.reset(ibv_reg_mr(device.domain(), memory.data(), memory.size(), access));
  if (!region_) throw_lock_error("register memory", memory.size());
}

Place Registration::place() const {
  constexpr detail::Key kNotZero = detail::Key{1} << 32;  // 0 is a valid lkey
  return {address_, kNotZero | (region_ ? region_->lkey : 0)};
}

Window Registration::window() const {
  return {reinterpret_cast<std::uintptr_t>(address_), region_ ? region_->rkey : 0};
}

}  // namespace farside::fabric::verbs
