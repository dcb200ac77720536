#pragma once

// What must hold whatever bytes the rendezvous is given. A fuzzer and a seeded test share it.

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <tuple>

#include "farside/error.hpp"
#include "membership/handshake.hpp"
#include "membership/protocol/packet.hpp"
#include "membership/startup.hpp"

namespace farside::testing {

inline membership::Credentials credentials_of(Rank rank) {
  return {{"job", 3, "terms", rank, "info " + std::to_string(rank)}, "the job's secret"};
}

struct HandshakeRun {
  membership::HandshakeStep caller;
  membership::HandshakeStep callee;
};

/// Sees each of a handshake's three messages on its way, with its number, and may change it.
using Tamper = std::function<void(int, std::string&)>;

inline HandshakeRun run_handshake(const membership::Credentials& from,
                                  const membership::Credentials& to, const Tamper& tamper,
                                  char nonce = 'n') {
  const auto carry = [&](int number, std::string message) {
    tamper(number, message);
    return message;
  };
  membership::CallerHandshake caller(from, to.me.rank, std::string(membership::kNonceBytes, nonce));
  const membership::CalleeHandshake callee(
      to, std::string(membership::kNonceBytes, static_cast<char>(nonce + 1)));
  HandshakeRun run = {caller.receive(carry(0, callee.challenge())), {}};
  if (run.caller.outcome != membership::HandshakeStep::Outcome::kContinue) return run;
  run.callee = callee.receive(carry(1, run.caller.reply), [](const membership::Identity& peer) {
    return peer.rank == 0 ? std::optional(membership::Rejection{"taken"}) : std::nullopt;
  });
  run.caller = caller.receive(carry(2, run.callee.reply));
  return run;
}

/// Nobody is taken for what they are not, and a reason is safe to print.
inline bool is_sound(const membership::HandshakeStep& step, const membership::Identity& truth) {
  const auto fields = [](const membership::Identity& of) {
    return std::tie(of.job, of.size, of.settings, of.rank, of.node_info);
  };
  if (step.outcome == membership::HandshakeStep::Outcome::kAgreed)
    return fields(step.peer) == fields(truth);
  return std::ranges::all_of(step.rejection.reason, [](char c) { return c >= ' ' && c <= '~'; });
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
  using membership::NodeTable;
  using membership::StartupMessage;
  const auto table = [](std::string_view of) { return NodeTable::parse(of, 3); };
  const auto packet = [](std::string_view of) { return membership::decode_packets(of, 3); };
  return is_refused_or_round_trips(bytes, StartupMessage::parse, &StartupMessage::bytes) &&
         is_refused_or_round_trips(bytes, table, &NodeTable::bytes) &&
         is_refused_or_round_trips(bytes, packet, membership::encode);
}

/// The first byte chooses what the rest is: a message of the handshake, a mask over one, the
/// identity of a caller who knows the secret, or a later message.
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
    (rest.size() % 2 == 0 ? from.me.settings : from.me.node_info) = rest.substr(2);
  }
  const HandshakeRun run = run_handshake(from, to, [&](int number, std::string& message) {
    if (choice == number) message = rest;
    if (choice != number + 3) return;
    for (std::size_t i = 0; i < std::min(message.size(), rest.size()); ++i) {
      message[i] = static_cast<char>(message[i] ^ rest[i]);
    }
  });
  const bool belongs = from.me.size == 3 && from.me.rank > 0 && from.me.rank < 3 &&
                       from.me.settings == to.me.settings;
  return is_sound(run.caller, to.me) && is_sound(run.callee, from.me) &&
         (belongs || run.callee.outcome != membership::HandshakeStep::Outcome::kAgreed);
}

}  // namespace farside::testing
