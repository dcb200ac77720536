#pragma once

#include <algorithm>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/lock_seats.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// A ticket lock whose waiters spin on their own node.
///
/// Each thread has a row, with a copy on every node, in which it announces the ticket that follows
/// its own. The highest row is the ticket being served. One word for all would not do: threads send
/// on different queue pairs, so an older ticket could land last.
///
/// The dispenser on the home counts tickets in its high bits and rows in use in its low bits. So
/// one remote add takes a ticket, claims a row if need be, and says how many rows to watch.
class TicketQueue {
 public:
  /// Tickets get the bits that counting rows leaves over, or `max_ticket_bits` if that is fewer.
  TicketQueue(const Object& lock, Rank home, Where where, int max_ticket_bits = 64);

  void enter(LockSeat& seat);
  /// Takes a ticket only if it is the one being served.
  bool try_enter(LockSeat& seat);
  void leave(const LockSeat& seat);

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

[[gnu::always_inline]] inline void TicketQueue::enter(LockSeat& seat) {
  const Word one_ticket = Word{1} << row_bits_;
  const Word drawn = node_.fetch_add(dispenser_, one_ticket + (seat.row ? 0 : 1));
  const std::size_t claimed = drawn & (one_ticket - 1);  // the rows of all who came earlier
  if (!seat.row) seat.row = claimed;

  // The dispenser's tickets wrap, after 2^41 at the least. Rows count in whole words, so a row that
  // has been idle for a whole lap is not the highest, and lets nobody in.
  const auto my_turn = [&seat, rows = rows_.subspan(0, claimed), one_ticket,
                        mine = drawn - claimed] {
    const Word serving = highest(rows);
    seat.ticket = serving;
    return serving * one_ticket == mine;
  };
  node_.await_trigger({Trigger::Kind::kValue, node_.rank(), drawn >> row_bits_, &seat.ticket},
                      my_turn, lock_.participants());
}

[[gnu::always_inline]] inline void TicketQueue::leave(const LockSeat& seat) {
  const std::size_t row = *seat.row;
  const Word next = seat.ticket + 1;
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
