// The weak, node and strong locks of Ambal, Stuppel, Dongol and Raad (ESOP 2026), and their parts.

#include "farside/objects/locks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/spec/library.hpp"

namespace farside {
namespace detail {

LockCalls::LockCalls(const Object& lock, GetSpecification specification)
    : lock_(lock),
      specification_(specification),
      states_(lock.node()),
      holders_(lock, [this](int thread) {
        const ThreadLockState& state = states_.of(thread);
        return std::vector<LockHolders::Index>(state.holds && !state.gave_up ? 1 : 0);
      }) {}

void LockCalls::refuse_to_lock() const {
  holders_.check_not_poisoned();
  lock_.node().check_alive(lock_.participants());
  throw UsageError(
      fmt::format("this thread already holds lock \"{}\", which is not recursive; unlock it first",
                  lock_.name()));
}

void LockCalls::refuse_to_unlock() const {
  throw UsageError(fmt::format(
      "this thread unlocked \"{}\" but does not hold it; only the thread that locked may unlock",
      lock_.name()));
}

ReplicatedTicketLock::ReplicatedTicketLock(const Object& lock, Rank home, Where where,
                                           int max_ticket_bits)
    : lock_(lock),
      node_(lock.node()),
      dispenser_memory_(lock, "dispenser", 1, {.hosts = {checked_participant(lock, "home", home)}},
                        where),
      row_memory_(lock, "rows",
                  lock.participants().size() * static_cast<std::size_t>(node_.max_threads()), {},
                  where),
      one_ticket_(Word{1} << std::max(static_cast<int>(std::bit_width(row_memory_.size())),
                                      64 - max_ticket_bits)),
      dispenser_(dispenser_memory_.on(home)),
      rows_(row_memory_.local_span()) {
  for (const Rank peer : lock.participants()) {
    if (peer != lock.node().rank()) copies_.push_back(row_memory_.span_on(peer));
  }
}

[[gnu::noinline]] Word ReplicatedTicketLock::draw_with_row(ThreadLockState& state) {
  const Word drawn = node_.fetch_add(dispenser_, one_ticket_ + 1);
  state.row = drawn & (one_ticket_ - 1);
  return drawn;
}

[[gnu::noinline]] Word ReplicatedTicketLock::highest_simulated(LocalSpan<Word> rows) {
  Word ticket = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) ticket = std::max(ticket, rows[row].load());
  return ticket;
}

bool ReplicatedTicketLock::try_enter(ThreadLockState& state) {
  const Word seen = node_.read(dispenser_);
  const std::size_t claimed = seen & (one_ticket_ - 1);
  const Word serving = highest(rows_.subspan(0, claimed));
  if (serving * one_ticket_ != seen - claimed) return false;

  const Word drawn = seen + one_ticket_ + (state.row ? 0 : 1);
  if (node_.compare_swap(dispenser_, seen, drawn) != seen) return false;
  if (!state.row) state.row = claimed;
  state.ticket = serving;
  return true;
}

}  // namespace detail

namespace {

using detail::LockCalls;
using detail::ReplicatedTicketLock;
using detail::ThreadLockState;

/// For the locks that cannot be strong.
std::string lock_kind(std::string_view type, std::string_view name, const LockOptions& options) {
  if (!options.strong) return fmt::format("{}(home={})", type, options.home);
  throw UsageError(fmt::format(
      "lock \"{}\" is of a kind that cannot be strong; use a StrongLock or an AsymmetricLock",
      name));
}

[[gnu::noinline]] void draw_and_wait(LockCalls& calls, ReplicatedTicketLock& tickets, Where where) {
  calls.lock(where, [&](ThreadLockState& state) {
    tickets.wait_until_served(state, tickets.draw(state));
  });
}

[[gnu::noinline]] void wait_with(Word drawn, LockCalls& calls, ReplicatedTicketLock& tickets,
                                 Where where) {
  calls.lock(where, [&](ThreadLockState& state) { tickets.wait_until_served(state, drawn); });
}

[[gnu::always_inline]] inline void acquire(LockCalls& calls, ReplicatedTicketLock& tickets,
                                           Where where) {
  ThreadLockState* state = calls.direct_state();
  if (state == nullptr || state->holds) [[unlikely]] {
    return draw_and_wait(calls, tickets, where);
  }
  const Word drawn = tickets.draw(*state);
  if (!tickets.is_served(*state, drawn)) [[unlikely]] {
    return wait_with(drawn, calls, tickets, where);
  }
  state->holds = true;
}

}  // namespace

WeakLock::WeakLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, lock_kind("WeakLock", name, options), options.participants, where),
      calls_(object_, spec::weak_lock),
      tickets_(object_, options.home, where) {}

void WeakLock::lock(Where where) { acquire(calls_, tickets_, where); }

bool WeakLock::try_lock(Where where) {
  return calls_.try_lock(where, [&](ThreadLockState& state) { return tickets_.try_enter(state); });
}

void WeakLock::unlock(Where where) noexcept {
  calls_.unlock(where, [&](const ThreadLockState& state) { tickets_.leave(state); });
}

NodeLock::NodeLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, lock_kind("NodeLock", name, options), options.participants, where),
      calls_(object_, spec::node_lock),
      next_ticket_(object_, "next_ticket", 1,
                   {.hosts = {detail::checked_participant(object_, "home", options.home)}}, where),
      serving_(object_, "serving", 1, {.hosts = {options.home}}, where),
      tickets_(object_, next_ticket_.on(options.home), serving_.on(options.home)) {}

void NodeLock::lock(Where where) {
  calls_.lock(where, [&](ThreadLockState& state) { state.ticket = tickets_.enter(); });
}

bool NodeLock::try_lock(Where where) {
  return calls_.try_lock(where,
                         [&](ThreadLockState& state) { return tickets_.try_enter(state.ticket); });
}

void NodeLock::unlock(Where where) noexcept {
  calls_.unlock(where, [&](const ThreadLockState& state) {
    object_.node().remote_fence(tickets_.home());  // or the release overtakes gets from the home
    tickets_.leave(state.ticket);
  });
}

StrongLock::StrongLock(Node& node, std::string_view name, const LockOptions& options, Where where)
    : object_(node, name, fmt::format("StrongLock(home={})", options.home), options.participants,
              where),
      calls_(object_, spec::strong_lock),
      tickets_(object_, options.home, where) {}

void StrongLock::lock(Where where) { acquire(calls_, tickets_, where); }

bool StrongLock::try_lock(Where where) {
  return calls_.try_lock(where, [&](ThreadLockState& state) { return tickets_.try_enter(state); });
}

void StrongLock::unlock(Where where) noexcept {
  ThreadLockState* state = calls_.direct_state();
  if (state == nullptr || !state->holds || state->gave_up) [[unlikely]] {
    return unlock_slowly(where);
  }
  state->holds = false;
  try {
    tickets_.leave(*state);
  } catch (...) {
    object_.node().without_throwing([] { throw; });
  }
  // On shm a put is a store, and stores leave in order. So the release needs no fence before it,
  // but the thread's later loads do.
  detail::fence();
}

[[gnu::noinline]] void StrongLock::unlock_slowly(Where where) noexcept {
  calls_.unlock(where, [&](const ThreadLockState& state) {
    // Or the release overtakes gets, and puts to other nodes.
    detail::fence_live_peers(object_.node());
    tickets_.leave(state);
  });
}

}  // namespace farside
