#pragma once

// What must hold whatever bytes the rendezvous is given. A fuzzer and a seeded test share it.

#include <algorithm>
#include <functional>
#include <string>
#include <tuple>

#include "farside/error.hpp"
#include "membership/frame.hpp"
#include "membership/handshake.hpp"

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
  talk.callee = callee.hear(carry(1, talk.caller.reply), [](Rank rank) { return rank != 0; });
  talk.caller = caller.hear(carry(2, talk.callee.reply));
  return talk;
}

/// Nobody is taken for what they are not, and a reason is safe to print.
inline bool is_sound(const membership::Step& step, const membership::Introduction& truth) {
  const auto fields = [](const membership::Introduction& of) {
    return std::tie(of.job, of.size, of.terms, of.rank, of.card);
  };
  if (step.outcome == membership::Step::Outcome::kAgreed) return fields(step.peer) == fields(truth);
  return std::ranges::all_of(step.reason, [](char c) { return c >= ' ' && c <= '~'; });
}

inline bool frame_is_refused_or_round_trips(std::string_view bytes) try {
  const membership::Frame frame = membership::Frame::parse(bytes);
  return bytes.starts_with(frame.bytes()) &&
         frame.body.starts_with(membership::format_table(membership::parse_table(frame.body, 3)));
} catch (const Error&) {
  return true;
}

/// The first byte chooses what the rest is: a message of the handshake, a mask over one, the
/// introduction of a caller who knows the secret, or a frame.
inline bool rendezvous_survives(std::string_view input) {
  if (input.size() < 3) return true;
  const int choice = static_cast<unsigned char>(input[0]) % 8;
  const std::string_view rest = input.substr(1);
  if (choice == 7) return frame_is_refused_or_round_trips(rest);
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
