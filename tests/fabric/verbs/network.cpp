#include "fabric/verbs/network.hpp"

#include <stdexcept>

#include "farside/error.hpp"

namespace farside::testing {

VerbsNetwork::VerbsNetwork(const fabric::verbs::Settings& settings,
                           const std::vector<fake::Card>& cards,
                           const std::vector<fake::Card>& more_of_host_0) {
  fake::set_pace(fake::Pace::kLazy);
  for (const fake::Card& card : cards) {
    std::vector<fake::Card> listed = hosts_.empty() ? more_of_host_0 : std::vector<fake::Card>();
    listed.push_back(card);
    fake::plug(listed);
    const auto rank = static_cast<Rank>(hosts_.size());
    VerbsNode& made = hosts_.emplace_back(*this, rank, static_cast<Rank>(cards.size()));
    made.fabric = fabric::verbs::open_with(made, settings);
    made.segment = made.fabric->allocate(kWords * sizeof(Word));
    made.window = fabric(0).import(rank, made.segment->descriptor(), kWords * sizeof(Word));
    made.endpoint = made.fabric->open_endpoint();
  }
  fake::start_log();
}

std::span<Word> VerbsNetwork::words(Rank rank) {
  return {reinterpret_cast<Word*>(place(rank).address), kWords};
}

fabric::Place VerbsNetwork::place(Rank rank, std::size_t word) {
  return host(rank).segment->place() + word * sizeof(Word);
}

fabric::Target VerbsNetwork::target(Rank rank, std::size_t word) {
  const fabric::Window window = host(rank).window;
  return {window.base + word * sizeof(Word), static_cast<std::uint32_t>(window.key), rank};
}

fabric::Ticket VerbsNetwork::put(Rank to, std::size_t word, Word value) {
  return endpoint().put_word(target(to, word), value);
}

fabric::Ticket VerbsNetwork::get(std::size_t into, Rank from, std::size_t word) {
  return endpoint().get(place(0, into), target(from, word), sizeof(Word));
}

fabric::Ticket VerbsNetwork::add(std::size_t old, Rank at, std::size_t word, Word n) {
  return endpoint().atomic(place(0, old), target(at, word),
                           {fabric::Atomic::Kind::kFetchAdd, n, 0});
}

void VerbsNetwork::wait(fabric::Ticket ticket, fabric::PeerMask peers) {
  constexpr int kMostTests = 100'000;
  for (int tests = 0; !endpoint().test(ticket, peers); ++tests) {
    if (tests == kMostTests) throw std::runtime_error("a wait would never end");
  }
}

void VerbsNetwork::leave(Rank rank) {
  host(rank).endpoint.reset();
  host(rank).segment.reset();
  host(rank).fabric.reset();
}

std::string VerbsNetwork::VerbsNode::ask(Rank peer, std::string_view request) {
  if (!fabric) throw std::logic_error("a fabric asked a peer while it was opening");
  if (!network_.host(peer).fabric) throw PeerError(peer, "it has left the job");
  return network_.fabric(peer).answer(rank_, request);
}

void VerbsNetwork::VerbsNode::check(Rank peer) const {
  if (network_.dead_.contains(peer)) throw PeerError(peer, "it was killed");
}

}  // namespace farside::testing
