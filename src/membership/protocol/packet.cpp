#include "membership/protocol/packet.hpp"

#include <algorithm>

#include "farside/error.hpp"

namespace farside::membership {
namespace {

struct Validator {
  Rank size;

  bool operator()(Rank rank) const { return rank >= 0 && rank < size; }
  bool operator()(const Recipient& to) const { return (*this)(to.rank); }
  bool operator()(const Departure& departure) const { return (*this)(departure.rank); }
  bool operator()(const Accusation& one) const { return (*this)(one.by) && (*this)(one.against); }
  bool operator()(const ViewChange& change) const { return all(change.removed); }

  bool operator()(const Message& message) const {
    if (message.kind != Message::kVote) return message.kind < Message::kVote;
    const Vote* vote = message.vote.get();
    return vote != nullptr && vote->kind <= Vote::kRefuse && (*this)(vote->change) &&
           all(vote->accusations) && all(vote->ended);
  }

  bool operator()(const Packet& packet) const {
    if (packet.kind == Packet::kGossip) {
      return packet.gossip && all(packet.gossip->changes) && all(packet.gossip->ended);
    }
    return packet.kind < Packet::kGossip && (*this)(packet.origin) && all(packet.to) &&
           (packet.kind != Packet::kMessage || (packet.message && (*this)(*packet.message)));
  }

  template <class T>
  [[nodiscard]] bool all(const std::vector<T>& items) const {
    return std::ranges::all_of(items, *this);
  }
};

}  // namespace

std::string encode(const std::vector<Packet>& packets) {
  msgpack::sbuffer buffer(1000);  // packets have many small fields, and this appends inline
  msgpack::pack(buffer, packets);
  return {buffer.data(), buffer.size()};
}

std::vector<Packet> decode_packets(std::string_view bytes, Rank size) {
  auto packets = base::decode<std::vector<Packet>>(bytes);
  if (Validator{size}.all(packets)) return packets;
  throw Error("a control message is malformed: a kind or a rank is out of range");
}

}  // namespace farside::membership
