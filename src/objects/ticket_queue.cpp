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

}  // namespace farside::detail
