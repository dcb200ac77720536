#include "fabric/ofi/network.hpp"

#include <stdexcept>

#include "farside/error.hpp"
#include "support/command.hpp"

namespace farside::testing {

OfiNode::OfiNode(std::deque<OfiNode>& network, const fabric::ofi::Settings& settings)
    : network_(network), rank_(static_cast<Rank>(network.size())) {
  fabric = fabric::ofi::open_with(*this, settings);
  segment = fabric->allocate(kWords * sizeof(Word));
  endpoint = fabric->open_endpoint();
}

std::string OfiNode::ask(Rank peer, std::string_view request) {
  connect_request = request;
  if (drops_requests) return {};
  return network_[static_cast<std::size_t>(peer)].fabric->answer(rank_, request);
}

void OfiNode::check(Rank peer) const {
  if (network_[static_cast<std::size_t>(peer)].dead) throw PeerError(peer, "it was killed");
}

fabric::Place OfiNode::place(std::size_t word) const {
  return segment->place() + word * sizeof(Word);
}

fabric::Target OfiNode::target(std::size_t word) const {
  return {.address = word * sizeof(Word), .key = 0, .rank = rank_};
}

std::span<Word> OfiNode::words() const {
  return {reinterpret_cast<Word*>(place().address), kWords};
}

Word OfiNode::load(std::size_t word) const {
  return __atomic_load_n(&words()[word], __ATOMIC_ACQUIRE);
}

void OfiNode::wait(fabric::Ticket ticket, fabric::PeerMask peers) const {
  if (!comes_true([&] { return endpoint->test(ticket, peers); })) {
    throw std::runtime_error("the wait did not end");
  }
}

}  // namespace farside::testing
