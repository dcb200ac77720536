#include "farside/objects/lock_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "farside/error.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace {

std::string lock_table_kind(std::string_view name, std::size_t size, bool strong) {
  if (size == 0) {
    throw UsageError(fmt::format("lock table \"{}\" has size 0; give it at least 1 lock", name));
  }
  return fmt::format("LockTable(size={}, strong={:d})", size, strong);
}

}  // namespace

LockTable::LockTable(Node& node, std::string_view name, std::size_t size,
                     const LockTableOptions& options, Where where)
    : object_(node, name, lock_table_kind(name, size, options.strong), options.participants, where),
      size_(size),
      strong_(options.strong),
      tickets_(object_, "tickets", (size - 1) / object_.participants().size() + 1, {}, where),
      held_(node),
      holders_(object_, [this](int thread) {
        std::vector<detail::LockHolders::Index> indices;
        for (const Held& held : held_.of(thread)) indices.emplace_back(held.index);
        return indices;
      }) {}

LockTable::Handle LockTable::operator[](std::size_t index) {
  if (index >= size_) {
    throw RangeError(fmt::format("lock table \"{}\" has no lock {}; choose from 0 to {}",
                                 object_.name(), index, size_ - 1));
  }
  return {*this, index};
}

detail::RemoteTicketLock LockTable::tickets_of(std::size_t index) const {
  const Ranks& homes = object_.participants();
  const Remote<Tickets> tickets = tickets_.on(homes[index % homes.size()], index / homes.size());
  return {object_, tickets.member(&Tickets::next), tickets.member(&Tickets::serving)};
}

std::vector<LockTable::Held>::iterator LockTable::check_may_lock(std::size_t index) {
  std::vector<Held>& held = held_.mine();
  const auto place = std::ranges::lower_bound(held, index, {}, &Held::index);
  if (place != held.end() && place->index == index) {
    holders_.check_not_poisoned();
    throw UsageError(fmt::format(
        "this thread already holds lock {} of \"{}\", which is not recursive; unlock it first",
        index, object_.name()));
  }
  object_.node().check_alive(object_.participants());  // one that failed may have been the holder
  return place;
}

LockTable::Handle::Handle(LockTable& table, std::size_t index)
    : table_(&table), memory_(table.tickets_.local().place()), index_(index) {}

/// Emulated memory has no key, and is never registered.
bool LockTable::Handle::is_stale() const {
  return memory_.key != 0 && !detail::is_registered(memory_);
}

LockTable& LockTable::Handle::checked_table() const {
  if (!is_stale()) return *table_;
  throw UsageError(fmt::format(
      "the table of lock {} was destroyed, or inherited by a fork; keep a LockTable for as long as "
      "its handles are used",
      index_));
}

Rank LockTable::Handle::home() const { return checked_table().tickets_of(index_).home(); }

void LockTable::Handle::lock(Where where) const {
  LockTable& table = checked_table();
  const Call call(table.object_, "lock", where, {index_});
  const auto place = table.check_may_lock(index_);
  try {
    const Word ticket = call.is_abstract() ? spec::perform(call, spec::lock_table()).value()
                                           : table.tickets_of(index_).enter();
    table.held_.mine().insert(place, {index_, ticket});
  } catch (...) {
    table.holders_.give_up(index_);
    throw;
  }
}

bool LockTable::Handle::try_lock(Where where) const {
  LockTable& table = checked_table();
  const Call call(table.object_, "try_lock", where, {index_});
  const auto place = table.check_may_lock(index_);
  Word ticket = 0;
  const bool entered = call.is_abstract() ? spec::perform(call, spec::lock_table()).value<bool>()
                                          : table.tickets_of(index_).try_enter(ticket);
  if (entered) table.held_.mine().insert(place, {index_, ticket});
  if (!entered) table.holders_.note_failed_try();
  return call.returns(entered);
}

void LockTable::Handle::unlock(Where where) const noexcept {
  if (is_stale()) return;
  LockTable& table = *table_;
  const Call call(table.object_, "unlock", where, {index_});
  Node& node = table.object_.node();
  node.without_throwing([&] {
    std::vector<Held>& held = table.held_.mine();
    const auto place = std::ranges::lower_bound(held, index_, {}, &Held::index);
    if (place == held.end() || place->index != index_) {
      throw UsageError(
          fmt::format("this thread unlocked lock {} of \"{}\" but does not hold it; only the "
                      "thread that locked may unlock",
                      index_, table.object_.name()));
    }
    const Word ticket = place->ticket;
    held.erase(place);
    if (call.is_abstract()) return void(spec::perform(call, spec::lock_table()));

    const detail::RemoteTicketLock tickets = table.tickets_of(index_);
    if (table.strong_) {
      detail::fence_live_peers(node);  // or the release overtakes gets, and puts to other nodes
    } else {
      node.remote_fence(tickets.home());  // or the release overtakes gets from the home
    }
    tickets.leave(ticket);
  });
}

}  // namespace farside
