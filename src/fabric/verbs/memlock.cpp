#include "fabric/verbs/memlock.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {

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

}  // namespace farside::fabric::verbs
