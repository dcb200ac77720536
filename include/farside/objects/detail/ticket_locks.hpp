#pragma once

// Two ticket locks. Neither has a fence: the lock that uses one adds what it promises.

#include <algorithm>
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

  void enter(ThreadLockState& state);
  /// Takes a ticket only if it is the one being served.
  bool try_enter(ThreadLockState& state);
  void leave(const ThreadLockState& state);

 private:
  /// The ticket being served, as far as this node has heard.
  [[gnu::always_inline]] static Word highest(LocalSpan<Word> rows) {
    Word ticket = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) ticket = std::max(ticket, rows[row].load());
    return ticket;
  }

  const Object& lock_;
  Node& node_;
  Region<Word> dispenser_memory_;
  Region<Word> row_memory_;
  int row_bits_;

  Remote<Word> dispenser_;
  LocalSpan<Word> rows_;
  std::vector<RemoteSpan<Word>> copies_;  ///< The rows on the other nodes.
};

[[gnu::always_inline]] inline void ReplicatedTicketLock::enter(ThreadLockState& state) {
  const Word one_ticket = Word{1} << row_bits_;
  const Word drawn = node_.fetch_add(dispenser_, one_ticket + (state.row ? 0 : 1));
  const std::size_t claimed = drawn & (one_ticket - 1);  // the rows of all who came earlier
  if (!state.row) state.row = claimed;

  // The dispenser's tickets wrap around, after 2^41 at the least. Rows have 64 bits and do not, so
  // an old row never looks like the ticket being served.
  const auto my_turn = [&state, rows = rows_.subspan(0, claimed), one_ticket,
                        mine = drawn - claimed] {
    const Word serving = highest(rows);
    state.ticket = serving;
    return serving * one_ticket == mine;
  };
  node_.await_trigger({Trigger::Kind::kValue, node_.rank(), drawn >> row_bits_, &state.ticket},
                      my_turn, lock_.participants());
}

[[gnu::always_inline]] inline void ReplicatedTicketLock::leave(const ThreadLockState& state) {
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
