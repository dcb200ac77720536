#pragma once

// Two ticket locks. Neither has a fence: the lock that uses one adds what it promises.

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/objects/detail/lock_calls.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// A ticket lock in two words of one node, which its waiters poll with gets.
class RemoteTicketLock {
 public:
  RemoteTicketLock(const Object& lock, Remote<Word> next, Remote<Word> serving)
      : lock_(lock), next_(next), serving_(serving) {}

  [[nodiscard]] Rank home() const { return serving_.rank(); }

  /// Takes a ticket, and returns it once it is being served.
  [[nodiscard]] Word enter() const {
    Node& node = lock_.node();
    const Word ticket = node.fetch_add(next_, 1);
    Word served = 0;
    node.await_trigger(
        {Trigger::Kind::kValue, home(), ticket, &served},
        [&] { return (served = node.read(serving_)) == ticket; }, lock_.participants());
    return ticket;
  }

  /// Takes the next `ticket` only if it is the one being served.
  [[nodiscard]] bool try_enter(Word& ticket) const {
    ticket = lock_.node().read(serving_);
    return lock_.node().compare_swap(next_, ticket, ticket + 1) == ticket;
  }

  void leave(Word ticket) const { lock_.node().put(serving_, ticket + 1); }

 private:
  const Object& lock_;
  Remote<Word> next_;
  Remote<Word> serving_;
};

/// A ticket lock whose waiters spin on their own node's memory.
///
/// Each thread has a word, its row, with a copy on every node. To unlock, it writes the next ticket
/// there, so the highest row is the ticket being served. One word for all threads would not do:
/// they send on different queue pairs, so an older ticket could land last.
///
/// The dispenser, a word on the home, counts tickets in its high bits and rows in its low bits. So
/// one remote add takes a ticket, claims a row if need be, and says how many rows to watch.
class ReplicatedTicketLock {
 public:
  /// Tickets get the bits that the count of rows does not need. Tests lower `max_ticket_bits`.
  ReplicatedTicketLock(const Object& lock, Rank home, Where where, int max_ticket_bits = 64);

  /// Takes a ticket, and returns what the dispenser held.
  [[nodiscard]] Word draw(ThreadLockState& state);
  /// True if it is that ticket's turn, so that the thread has the lock.
  [[nodiscard]] bool is_served(ThreadLockState& state, Word drawn) const;
  void wait_until_served(ThreadLockState& state, Word drawn);
  /// Takes a ticket only if it is the one being served.
  bool try_enter(ThreadLockState& state);
  [[gnu::always_inline]] void leave(const ThreadLockState& state);

 private:
  Word draw_with_row(ThreadLockState& state);

  /// The ticket being served, as far as this node has heard.
  [[gnu::always_inline]] static Word highest(LocalSpan<Word> rows) {
    if (!is_registered(rows.place())) [[unlikely]] {
      return highest_simulated(rows);
    }
    // With no call in it, this loop needs no registers saved.
    const auto* words = reinterpret_cast<const Word*>(rows.place().address);
    Word ticket = 0;
    for (const Word& row : std::span(words, rows.size())) {
      ticket = std::max(ticket, __atomic_load_n(&row, __ATOMIC_ACQUIRE));
    }
    this_thread.loaded = true;
    return ticket;
  }
  static Word highest_simulated(LocalSpan<Word> rows);

  const Object& lock_;
  Node& node_;
  Region<Word> dispenser_memory_;
  Region<Word> row_memory_;
  Word one_ticket_;  ///< The lowest bit of the dispenser's count of tickets.

  Remote<Word> dispenser_;
  LocalSpan<Word> rows_;
  std::vector<RemoteSpan<Word>> copies_;  ///< The rows on the other nodes.
};

[[gnu::always_inline]] inline Word ReplicatedTicketLock::draw(ThreadLockState& state) {
  if (!state.row) [[unlikely]] {
    return draw_with_row(state);
  }
  return node_.fetch_add(dispenser_, one_ticket_);
}

/// The dispenser's tickets wrap around, after 2^41 at the least. Rows have 64 bits and do not, so
/// an old row never looks like the ticket being served.
[[gnu::always_inline]] inline bool ReplicatedTicketLock::is_served(ThreadLockState& state,
                                                                   Word drawn) const {
  const std::size_t claimed = drawn & (one_ticket_ - 1);  // the rows of all who came earlier
  state.ticket = highest(rows_.subspan(0, claimed));
  return state.ticket * one_ticket_ == drawn - claimed;
}

inline void ReplicatedTicketLock::wait_until_served(ThreadLockState& state, Word drawn) {
  const Word ticket = drawn >> std::countr_zero(one_ticket_);
  node_.await_trigger(
      {Trigger::Kind::kValue, node_.rank(), ticket, &state.ticket},
      [this, &state, drawn] { return is_served(state, drawn); }, lock_.participants());
}

inline void ReplicatedTicketLock::leave(const ThreadLockState& state) {
  const std::size_t row = *state.row;
  const Word next = state.ticket + 1;
  try {
    send_to_each(
        copies_, [&](const RemoteSpan<Word>& copy)
                     __attribute__((always_inline)) { node_.put(copy[row], next); });
  } catch (const PeerError&) {
    rows_[row].store(next);
    throw;
  }
  rows_[row].store(next);
}

}  // namespace farside::detail
