// After ALock, by Baran, Nelson-Slivon, Tseng and Palmieri (SPAA 2024).

#include "farside/objects/asymmetric_lock.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"
#include "farside/objects/detail/living_fence.hpp"
#include "farside/spec/library.hpp"

namespace farside {
namespace {

std::string asymmetric_kind(std::string_view name, const LockOptions& options) {
  if (options.local_budget < 1 || options.remote_budget < 1) {
    throw UsageError(
        fmt::format("lock \"{}\" has local_budget {} and remote_budget {}; make both at least 1",
                    name, options.local_budget, options.remote_budget));
  }
  return fmt::format("AsymmetricLock(home={}, local_budget={}, remote_budget={}, strong={:d})",
                     options.home, options.local_budget, options.remote_budget, options.strong);
}

}  // namespace

AsymmetricLock::AsymmetricLock(Node& node, std::string_view name, const LockOptions& options,
                               Where where)
    : object_(node, name, asymmetric_kind(name, options), options.participants, where),
      home_(options.home),
      strong_(options.strong),
      budget_(
          static_cast<Word>(node.rank() == home_ ? options.local_budget : options.remote_budget)),
      seats_(object_),
      cohort_(object_, home_, where) {}

void AsymmetricLock::lock(Where where) {
  const Call call(object_, "lock", where);
  if (call.is_abstract()) return seats_.acquire_as(call, spec::asymmetric_lock());
  seats_.acquire([&](detail::LockSeat& seat) {
    const Word handovers = cohort_.enter();
    seat.handovers = handovers == 0 ? budget_ : handovers - 1;
  });
}

bool AsymmetricLock::try_lock(Where where) {
  Call call(object_, "try_lock", where);
  if (call.is_abstract()) {
    detail::this_thread.changed = true;  // even a failure may, so it is no predicate for `await`
    return seats_.try_acquire_as(call, spec::asymmetric_lock());
  }
  return call.returns(seats_.try_acquire([&](detail::LockSeat& seat) {
    seat.handovers = budget_;
    return cohort_.try_enter();
  }));
}

void AsymmetricLock::unlock(Where where) noexcept {
  const Call call(object_, "unlock", where);
  if (call.is_abstract()) return seats_.release_as(call, spec::asymmetric_lock());
  Node& node = object_.node();
  seats_.release([&](const detail::LockSeat& seat) {
    const Word successor = cohort_.successor();
    if (strong_) {
      detail::fence_the_living(node);  // or the release overtakes gets, and puts to other nodes
    } else if (cohort_.is_home() || successor != 0) {
      node.global_fence(home_);  // or a release that bypasses its NIC overtakes all sent there
    } else {
      node.remote_fence(home_);  // or the atomic on the tail overtakes gets from the home
    }
    cohort_.leave(successor, seat.handovers);
  });
}

}  // namespace farside
