// Weak, node and strong locks follow Ambal, Stuppel, Dongol and Raad (ESOP 2026).

#include "farside/objects/locks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "farside/objects/detail/roles.hpp"

namespace farside {
namespace {

using detail::LockSeat;

std::string kind_of(std::string_view lock, const LockOptions& options) {
  return fmt::format("{}(home={})", lock, options.home);
}

/// A global fence for which memory that has gone with its node is no obstacle.
void fence_the_living(Node& node) try { node.global_fence(); } catch (const PeerError& error) {
  const Ranks failed = node.failed_ranks();
  if (error.rank() == node.rank() || !std::ranges::binary_search(failed, error.rank())) throw;
  node.without_throwing([] { throw; });
}

}  // namespace

WeakLock::WeakLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, kind_of("WeakLock", options), options.participants, where),
      seats_(object_),
      queue_(object_, options.home, where) {}

void WeakLock::lock(Where where) {
  const Call call(object_, "lock", where);
  seats_.acquire([&](LockSeat& seat) { queue_.enter(seat); });
}

void WeakLock::unlock(Where where) noexcept {
  const Call call(object_, "unlock", where);
  seats_.release([&](const LockSeat& seat) { queue_.leave(seat); });
}

NodeLock::NodeLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, kind_of("NodeLock", options), options.participants, where),
      home_(detail::participant(object_, "home", options.home)),
      seats_(object_),
      next_ticket_(object_, "next_ticket", 1, {.hosts = {home_}}, where),
      serving_(object_, "serving", 1, {.hosts = {home_}}, where) {}

void NodeLock::lock(Where where) {
  const Call call(object_, "lock", where);
  Node& node = object_.node();
  seats_.acquire([&](LockSeat& seat) {
    seat.ticket = node.fetch_add(next_ticket_.on(home_), 1);
    node.await([&] { return node.read(serving_.on(home_)) == seat.ticket; },
               object_.participants());
  });
}

void NodeLock::unlock(Where where) noexcept {
  const Call call(object_, "unlock", where);
  Node& node = object_.node();
  seats_.release([&](const LockSeat& seat) {
    node.remote_fence(home_);  // or the release overtakes the holder's gets from the home
    node.put(serving_.on(home_), seat.ticket + 1);
  });
}

StrongLock::StrongLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, kind_of("StrongLock", options), options.participants, where),
      seats_(object_),
      queue_(object_, options.home, where) {}

void StrongLock::lock(Where where) {
  const Call call(object_, "lock", where);
  seats_.acquire([&](LockSeat& seat) { queue_.enter(seat); });
}

void StrongLock::unlock(Where where) noexcept {
  const Call call(object_, "unlock", where);
  seats_.release([&](const LockSeat& seat) {
    fence_the_living(object_.node());  // or the release overtakes gets, and puts to other nodes
    queue_.leave(seat);
  });
}

}  // namespace farside
