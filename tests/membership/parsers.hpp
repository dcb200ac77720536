#pragma once

// What must hold whatever bytes the rendezvous is given. A fuzzer and a seeded test share it.

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <tuple>

#include "farside/error.hpp"
#include "membership/frame.hpp"
#include "membership/handshake.hpp"
#include "membership/protocol/packet.hpp"

namespace farside::testing {

inline membership::Credentials credentials_of(Rank rank) {
  return {{"job", 3, "terms", rank, "card " + std::to_string(rank)}, "the job's secret"};
}

struct Conversation {
  membership::Step caller;
  membership::Step callee;
};

/// Sees each of a handshake's three messages on its way, with its number, and may change it.
using Wire = std::function<void(int, std::string&)>;

inline Conversation converse(const membership::Credentials& from, const membership::Credentials& to,
                             const Wire& wire, char nonce = 'n') {
  const auto carry = [&](int number, std::string message) {
    wire(number, message);
    return message;
  };
  membership::Caller caller(from, to.me.rank, std::string(membership::kNonceBytes, nonce));
  const membership::Callee callee(
      to, std::string(membership::kNonceBytes, static_cast<char>(nonce + 1)));
  Conversation talk = {caller.hear(carry(0, callee.challenge())), {}};
  if (talk.caller.outcome != membership::Step::Outcome::kGoOn) return talk;
  talk.callee = callee.hear(carry(1, talk.caller.reply), [](const membership::Introduction& peer) {
    return peer.rank == 0 ? std::optional(membership::Objection{"taken"}) : std::nullopt;
  });
  talk.caller = caller.hear(carry(2, talk.callee.reply));
  return talk;
}

/// Nobody is taken for what they are not, and a reason is safe to print.
inline bool is_sound(const membership::Step& step, const membership::Introduction& truth) {
  const auto fields = [](const membership::Introduction& of) {
    return std::tie(of.job, of.size, of.terms, of.rank, of.card);
  };
  if (step.outcome == membership::Step::Outcome::kAgreed) return fields(step.peer) == fields(truth);
  return std::ranges::all_of(step.objection.reason, [](char c) { return c >= ' ' && c <= '~'; });
}

/// What `parse` accepts, it reads the same once it has been written again.
template <class Parse, class Write>
bool is_refused_or_round_trips(std::string_view bytes, Parse parse, Write write) {
  std::string written;
  try {
    written = std::invoke(write, parse(bytes));
  } catch (const Error&) {
    return true;
  }
  return std::invoke(write, parse(written)) == written;
}

inline bool later_messages_survive(std::string_view bytes) {
  using membership::Frame;
  using membership::Table;
  const auto table = [](std::string_view of) { return Table::parse(of, 3); };
  const auto packet = [](std::string_view of) { return membership::decode_packets(of, 3); };
  return is_refused_or_round_trips(bytes, Frame::parse, &Frame::bytes) &&
         is_refused_or_round_trips(bytes, table, &Table::bytes) &&
         is_refused_or_round_trips(bytes, packet, membership::encode);
}

/// The first byte chooses what the rest is: a message of the handshake, a mask over one, the
/// introduction of a caller who knows the secret, or a later message.
inline bool rendezvous_survives(std::string_view input) {
  if (input.size() < 3) return true;
  const int choice = static_cast<unsigned char>(input[0]) % 8;
  const std::string_view rest = input.substr(1);
  if (choice == 7) return later_messages_survive(rest);
  membership::Credentials from = credentials_of(1);
  const membership::Credentials to = credentials_of(0);
  if (choice == 6) {
    from.me.size = static_cast<unsigned char>(rest[0]) - 2;
    from.me.rank = static_cast<unsigned char>(rest[1]) - 2;
    (rest.size() % 2 == 0 ? from.me.terms : from.me.card) = rest.substr(2);
  }
  const Conversation talk = converse(from, to, [&](int number, std::string& message) {
    if (choice == number) message = rest;
    if (choice != number + 3) return;
    for (std::size_t i = 0; i < std::min(message.size(), rest.size()); ++i) {
      message[i] = static_cast<char>(message[i] ^ rest[i]);
    }
  });
  const bool belongs =
      from.me.size == 3 && from.me.rank > 0 && from.me.rank < 3 && from.me.terms == to.me.terms;
  return is_sound(talk.caller, to.me) && is_sound(talk.callee, from.me) &&
         (belongs || talk.callee.outcome != membership::Step::Outcome::kAgreed);
}

}  // namespace farside::testing
