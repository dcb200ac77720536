// The bias is Dekker's protocol with an asymmetric fence. The owner says that it is inside and then
// looks whether it is still the owner; another thread revokes the bias and then looks whether the
// owner is inside. Only the latter pays, with membarrier(2), which fences both.

#include "farside/objects/detail/one_caller.hpp"

#include <fmt/core.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "farside/error.hpp"

namespace farside::detail {
namespace {

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

bool can_fence_all_threads() {
  const long commands = membarrier(MEMBARRIER_CMD_QUERY);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

/// A process's first registration can take milliseconds, so it is left until it is needed.
bool fence_all_threads() {
  return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
         membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
}

}  // namespace

void OneCaller::refuse(const Call& call) {
  throw UsageError(fmt::format(
      "{}:{}: {}() of \"{}\" is refused, since a thread of rank {} is in another call of it; let "
      "threads take turns, for example under a std::mutex",
      call.where().file_name(), call.where().line(), call.method(), call.object().name(),
      call.object().node().rank()));
}

// An emulated owner has no fence either, or a check would see order that a real run lacks.
BiasedOneCaller::BiasedOneCaller(Local<Word> memory)
    : is_native_(is_registered(memory.place())),
      owner_(!is_native_ || can_fence_all_threads() ? kNotYet : kRevoked) {}

void BiasedOneCaller::enter_unbiased(const Call& call, int thread) {
  unbiased_.enter(call);
  const std::int64_t owner = owner_.load(std::memory_order_relaxed);
  if (owner == kNotYet) return owner_.store(thread, std::memory_order_relaxed);
  try {
    if (owner != kRevoked) revoke(call, owner);
    if (owner_is_inside_.load() != 0) OneCaller::refuse(call);
  } catch (...) {
    unbiased_.leave();
    throw;
  }
}

void BiasedOneCaller::revoke(const Call& call, std::int64_t owner) {
  owner_.store(kRevoked);
  if (!is_native_ || fence_all_threads()) return;
  const int error = errno;
  owner_.store(owner);
  throw ResourceError(
      fmt::format("a second thread cannot use \"{}\", since membarrier(2) failed: {}; allow that "
                  "system call, or keep to one thread",
                  call.object().name(), std::generic_category().message(error)));
}

}  // namespace farside::detail
