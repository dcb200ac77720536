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
      dispenser_memory_(
          lock.node(), lock.part("dispenser"), 1,
          {.participants = lock.participants(), .hosts = {participant(lock, "home", home)}}, where),
      row_memory_(lock.node(), lock.part("rows"), most_threads(lock),
                  {.participants = lock.participants()}, where),
      row_bits_(
          std::max(static_cast<int>(std::bit_width(row_memory_.size())), 64 - max_ticket_bits)),
      dispenser_(dispenser_memory_.on(home)),
      rows_(row_memory_.local_span()) {
  for (const Rank peer : lock.participants()) {
    if (peer != lock.node().rank()) copies_.push_back(row_memory_.span_on(peer));
  }
}

void TicketQueue::enter(LockSeat& seat) {
  Node& node = lock_.node();
  const Word one_ticket = Word{1} << row_bits_;
  const Word drawn = node.fetch_add(dispenser_, one_ticket + (seat.row ? 0 : 1));
  const std::size_t claimed = drawn & (one_ticket - 1);  // the rows of all who came earlier
  if (!seat.row) seat.row = claimed;

  // The dispenser's tickets wrap, after 2^41 at the least. Rows count in whole words, so a row that
  // has been idle for a whole lap is not the highest, and lets nobody in.
  const auto my_turn = [&] {
    Word highest = 0;
    for (std::size_t row = 0; row < claimed; ++row) highest = std::max(highest, rows_[row].load());
    seat.ticket = highest;
    return highest << row_bits_ == drawn - claimed;
  };
  node.await(my_turn, lock_.participants());
}

void TicketQueue::leave(const LockSeat& seat) {
  const std::size_t row = *seat.row;
  const Word next = seat.ticket + 1;
  for (const RemoteSpan<Word>& copy : copies_) lock_.node().put(copy[row], next);
  rows_[row].store(next);
}

}  // namespace farside::detail
