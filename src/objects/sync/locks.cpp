// Weak, node and strong locks follow Ambal, Stuppel, Dongol and Raad (ESOP 2026).

#include "farside/objects/locks.hpp"

#include <fmt/core.h>

#include "farside/objects/detail/living_fence.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/spec/library.hpp"

namespace farside {
namespace {

using detail::LockSeat;

std::string kind_of(std::string_view lock, const LockOptions& options) {
  return fmt::format("{}(home={})", lock, options.home);
}

const LockOptions& not_strong(std::string_view name, const LockOptions& options) {
  if (options.strong) {
    throw UsageError(fmt::format(
        "lock \"{}\" is of a kind that cannot be strong; use a StrongLock or an AsymmetricLock",
        name));
  }
  return options;
}

}  // namespace

WeakLock::WeakLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, kind_of("WeakLock", not_strong(name, options)), options.participants,
              where),
      seats_(object_),
      queue_(object_, options.home, where) {}

void WeakLock::lock(Where where) {
  const Call call(object_, "lock", where);
  if (call.is_abstract()) return seats_.acquire_as(call, spec::weak_lock());
  seats_.acquire([&](LockSeat& seat) { queue_.enter(seat); });
}

bool WeakLock::try_lock(Where where) {
  Call call(object_, "try_lock", where);
  if (call.is_abstract()) return seats_.try_acquire_as(call, spec::weak_lock());
  return call.returns(seats_.try_acquire([&](LockSeat& seat) { return queue_.try_enter(seat); }));
}

void WeakLock::unlock(Where where) noexcept {
  const Call call(object_, "unlock", where);
  if (call.is_abstract()) return seats_.release_as(call, spec::weak_lock());
  seats_.release([&](const LockSeat& seat) { queue_.leave(seat); });
}

NodeLock::NodeLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, kind_of("NodeLock", not_strong(name, options)), options.participants,
              where),
      seats_(object_),
      next_ticket_(object_, "next_ticket", 1,
                   {.hosts = {detail::participant(object_, "home", options.home)}}, where),
      serving_(object_, "serving", 1, {.hosts = {options.home}}, where),
      tickets_(object_, next_ticket_.on(options.home), serving_.on(options.home)) {}

void NodeLock::lock(Where where) {
  const Call call(object_, "lock", where);
  if (call.is_abstract()) return seats_.acquire_as(call, spec::node_lock());
  seats_.acquire([&](LockSeat& seat) { seat.ticket = tickets_.enter(); });
}

bool NodeLock::try_lock(Where where) {
  Call call(object_, "try_lock", where);
  if (call.is_abstract()) return seats_.try_acquire_as(call, spec::node_lock());
  return call.returns(
      seats_.try_acquire([&](LockSeat& seat) { return tickets_.try_enter(seat.ticket); }));
}

void NodeLock::unlock(Where where) noexcept {
  const Call call(object_, "unlock", where);
  if (call.is_abstract()) return seats_.release_as(call, spec::node_lock());
  seats_.release([&](const LockSeat& seat) {
    object_.node().remote_fence(tickets_.home());  // or the release overtakes gets from the home
    tickets_.leave(seat.ticket);
  });
}

StrongLock::StrongLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, kind_of("StrongLock", options), options.participants, where),
      seats_(object_),
      queue_(object_, options.home, where) {}

void StrongLock::lock(Where where) {
  const Call call(object_, "lock", where);
  if (call.is_abstract()) return seats_.acquire_as(call, spec::strong_lock());
  seats_.acquire([&](LockSeat& seat) { queue_.enter(seat); });
}

bool StrongLock::try_lock(Where where) {
  Call call(object_, "try_lock", where);
  if (call.is_abstract()) return seats_.try_acquire_as(call, spec::strong_lock());
  return call.returns(seats_.try_acquire([&](LockSeat& seat) { return queue_.try_enter(seat); }));
}

void StrongLock::unlock(Where where) noexcept {
  const Call call(object_, "unlock", where);
  if (call.is_abstract()) return seats_.release_as(call, spec::strong_lock());
  seats_.release([&](const LockSeat& seat) {
    // Or the release overtakes gets, and puts to other nodes.
    detail::fence_the_living(object_.node());
    queue_.leave(seat);
  });
}

}  // namespace farside
