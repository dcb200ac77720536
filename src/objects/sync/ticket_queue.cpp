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
      node_(lock.node()),
      dispenser_memory_(lock, "dispenser", 1, {.hosts = {participant(lock, "home", home)}}, where),
      row_memory_(lock, "rows", most_threads(lock), {}, where),
      row_bits_(
          std::max(static_cast<int>(std::bit_width(row_memory_.size())), 64 - max_ticket_bits)),
      dispenser_(dispenser_memory_.on(home)),
      rows_(row_memory_.local_span()) {
  for (const Rank peer : lock.participants()) {
    if (peer != lock.node().rank()) copies_.push_back(row_memory_.span_on(peer));
  }
}

bool TicketQueue::try_enter(LockSeat& seat) {
  const Word one_ticket = Word{1} << row_bits_;
  const Word seen = node_.read(dispenser_);
  const std::size_t claimed = seen & (one_ticket - 1);
  const Word serving = highest(rows_.subspan(0, claimed));
  if (serving * one_ticket != seen - claimed) return false;

  const Word drawn = seen + one_ticket + (seat.row ? 0 : 1);
  if (node_.compare_swap(dispenser_, seen, drawn) != seen) return false;
  if (!seat.row) seat.row = claimed;
  seat.ticket = serving;
  return true;
}

}  // namespace farside::detail
