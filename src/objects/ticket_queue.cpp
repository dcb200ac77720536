#include "farside/objects/detail/ticket_queue.hpp"

#include <algorithm>
#include <bit>

#include "farside/objects/detail/roles.hpp"

namespace farside::detail {
namespace {

std::size_t most_threads(const Object& lock) {
  return lock.participants().size() * static_cast<std::size_t>(lock.node().max_threads());
}

}  // namespace

TicketQueue::TicketQueue(const Object& lock, Rank home, Where where, int max_ticket_bits)
    : lock_(lock),
      home_(participant(lock, "home", home)),
      dispenser_(lock.node(), lock.part("dispenser"), 1,
                 {.participants = lock.participants(), .hosts = {home}}, where),
      rows_(lock.node(), lock.part("rows"), most_threads(lock),
            {.participants = lock.participants()}, where),
      row_bits_(std::max(static_cast<int>(std::bit_width(rows_.size())), 64 - max_ticket_bits)) {}

void TicketQueue::enter(LockSeat& seat) {
  Node& node = lock_.node();
  const Word one_ticket = Word{1} << row_bits_;
  const Word drawn = node.fetch_add(dispenser_.on(home_), one_ticket + (seat.row ? 0 : 1));
  const std::size_t rows = drawn & (one_ticket - 1);  // those of all who came earlier
  if (!seat.row) seat.row = rows;

  // The dispenser's tickets wrap, after 2^41 at the least. Rows count in whole words, so a row that
  // has been idle for a whole lap is not the highest, and lets nobody in.
  node.await(
      [&] {
        seat.ticket = highest_of_first(rows);
        return seat.ticket << row_bits_ == drawn - rows;
      },
      lock_.participants());
}

void TicketQueue::leave(const LockSeat& seat) {
  Node& node = lock_.node();
  for (const Rank peer : lock_.participants()) {
    if (peer != node.rank()) node.put(rows_.on(peer, *seat.row), seat.ticket + 1);
  }
  rows_.local(*seat.row).store(seat.ticket + 1);
}

Word TicketQueue::highest_of_first(std::size_t rows) const {
  Word highest = 0;
  for (std::size_t row = 0; row < rows; ++row) highest = std::max(highest, rows_.local(row).load());
  return highest;
}

}  // namespace farside::detail
