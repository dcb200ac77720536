#pragma once

#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/lock_seats.hpp"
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
  void leave(const LockSeat& seat);

 private:
  const Object& lock_;
  Region<Word> dispenser_memory_;
  Region<Word> row_memory_;
  int row_bits_;

  Remote<Word> dispenser_;
  LocalSpan<Word> rows_;
  std::vector<RemoteSpan<Word>> copies_;  ///< The rows on the other nodes.
};

}  // namespace farside::detail
