// The bias is Dekker's protocol with an asymmetric fence. The owner stores that it is inside and
// then loads whether it is still the owner. Another thread revokes the bias and then loads whether
// the owner is inside. Only that thread pays: `fence_all_threads` keeps both loads behind their
// stores.

#include "farside/objects/detail/one_caller.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

#include "farside/detail/fences.hpp"
#include "farside/error.hpp"

namespace farside::detail {

void OneCaller::refuse(const Call& call) {
  throw UsageError(fmt::format(
      "{}:{}: {}() of \"{}\" is refused, since a thread of rank {} is in another call of it; let "
      "threads take turns, for example under a std::mutex",
      call.where().file_name(), call.where().line(), call.method(), call.object().name(),
      call.object().node().rank()));
}

bool BiasedOneCaller::enter_unbiased(const Call& call, int thread) {
  unbiased_.enter(call);
  const std::int64_t owner = owner_.load(std::memory_order_relaxed);
  if (owner == kNotYet) {
    const bool is_revocable = can_fence_all_threads(call.object().node());
    owner_.store(is_revocable ? thread : kRevoked, std::memory_order_relaxed);
    if (!is_revocable) return false;
    owner_is_inside_.store(1, std::memory_order_relaxed);
    unbiased_.leave();
    return true;
  }
  try {
    if (owner != kRevoked && owner != thread) revoke(call, owner);
    if (owner_is_inside_.load() != 0) OneCaller::refuse(call);
  } catch (...) {
    unbiased_.leave();
    throw;
  }
  return false;
}

void BiasedOneCaller::revoke(const Call& call, std::int64_t owner) {
  owner_.store(kRevoked);
  if (fence_all_threads(call.object().node())) return;
  const int error = errno;
  owner_.store(owner);
  throw ResourceError(
      fmt::format("a second thread cannot use \"{}\", since membarrier(2) failed: {}; allow that "
                  "system call, or keep to one thread",
                  call.object().name(), std::generic_category().message(error)));
}

}  // namespace farside::detail
