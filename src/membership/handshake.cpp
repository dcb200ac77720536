#include "membership/handshake.hpp"

#include <fmt/core.h>
#include <sodium.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/codec.hpp"
#include "base/system.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::membership {
namespace {

constexpr std::string_view kAnyProtocol = "Farside rendezvous ";
constexpr std::string_view kProtocol = "Farside rendezvous 2";

struct Challenge {
  std::string protocol;
  std::string nonce;

  MSGPACK_DEFINE(protocol, nonce)
};

struct Hello {
  std::string nonce;
  Rank to = 0;
  std::string words;
  std::string proof;

  MSGPACK_DEFINE(nonce, to, words, proof)
};

struct Verdict {
  std::optional<std::uint8_t> objection;
  std::string words;  ///< An introduction, or the reason for the objection.
  std::string proof = {};

  MSGPACK_DEFINE(objection, words, proof)
};

std::string hmac(std::string_view secret, std::string_view text) {
  const auto bytes = [](std::string_view of) {
    return reinterpret_cast<const unsigned char*>(of.empty() ? "" : of.data());
  };
  std::string code(crypto_auth_hmacsha256_BYTES, '\0');
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, bytes(secret), secret.size());
  crypto_auth_hmacsha256_update(&state, bytes(text), text.size());
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(code.data()));
  return code;
}

/// Binds an introduction to one connection, one direction and one addressee.
struct Proof {
  std::string_view secret;
  std::string_view challenge;
  std::string_view response;

  [[nodiscard]] std::string of(std::string_view role, Rank to, std::string_view words) const {
    return hmac(secret, base::encode(std::tie(role, challenge, response, to, words)));
  }
};

bool same_code(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

template <class Node>
auto fields_of(Node& node) {
  return std::tie(node.job, node.size, node.terms, node.rank, node.card, node.instance);
}

std::string words_of(const Introduction& node) { return base::encode(fields_of(node)); }

Introduction introduction_in(std::string_view words) {
  Introduction node;
  fields_of(node) =
      base::decode<std::tuple<std::string, Rank, std::string, Rank, std::string, std::uint64_t>>(
          words);
  if (node.rank < 0 || node.rank >= node.size || node.size > limits::kMaxNodes) {
    throw Error("a number is out of range");
  }
  return node;
}

/// Empty if they belong to one job.
std::string disagreement(const Introduction& a, const Introduction& b) {
  if (a.job != b.job) {
    return fmt::format(
        "rank {} is in job \"{}\", but rank {} is in job \"{}\"; give each job its own rendezvous, "
        "and its nodes the same FARSIDE_JOB",
        a.rank, a.job, b.rank, b.job);
  }
  if (a.size == b.size && a.terms == b.terms) return {};
  return fmt::format(
      "the nodes disagree on the job: rank {} has {} nodes, {}, but rank {} has {} nodes, {}; "
      "start them all with the same build and options",
      a.rank, a.size, a.terms, b.rank, b.size, b.terms);
}

/// Anybody may have written the reason, and it ends up on a terminal.
Step refused(Objection objection) {
  std::string& reason = objection.reason;
  reason.resize(std::min(reason.size(), kMaxHandshakeBytes / 4));
  std::ranges::replace_if(
      reason, [](char c) { return c < ' ' || c > '~'; }, '?');
  return {.outcome = Step::Outcome::kRefused, .objection = std::move(objection)};
}

}  // namespace

Step refuse(Objection objection) {
  Step step = refused(std::move(objection));
  step.reply = base::encode(Verdict{step.objection.kind, step.objection.reason});
  return step;
}

Step Caller::hear(std::string_view message) try {
  return is_challenged() ? hear_verdict(message) : hear_challenge(message);
} catch (const Error&) {
  return {};
}

Step Caller::hear_challenge(std::string_view message) {
  const auto [protocol, nonce] = base::decode<Challenge>(message);
  if (!protocol.starts_with(kAnyProtocol)) return {};
  if (protocol != kProtocol) {
    return refused({fmt::format("it speaks {}, but this node {}; use one version on every node",
                                protocol, kProtocol)});
  }
  if (nonce.size() != kNonceBytes) return {};
  challenge_ = nonce;
  const std::string words = words_of(credentials_->me);
  const Proof proof{credentials_->secret, challenge_, nonce_};
  return {Step::Outcome::kGoOn,
          base::encode(Hello{nonce_, callee_, words, proof.of("call", callee_, words)})};
}

Step Caller::hear_verdict(std::string_view message) const {
  const auto verdict = base::decode<Verdict>(message);
  if (verdict.objection) {
    if (*verdict.objection > Objection::kLater) return {};
    return refused({verdict.words, static_cast<Objection::Kind>(*verdict.objection)});
  }
  const Proof proof{credentials_->secret, challenge_, nonce_};
  if (!same_code(verdict.proof, proof.of("answer", credentials_->me.rank, verdict.words))) {
    return refused({"it does not know the job's secret; check the rendezvous"});
  }
  return {.outcome = Step::Outcome::kAgreed, .peer = introduction_in(verdict.words)};
}

std::string Callee::challenge() const {
  return base::encode(Challenge{std::string(kProtocol), nonce_});
}

Step Callee::hear(std::string_view message, const Admission& admission) const try {
  const Introduction& me = credentials_->me;
  const auto hello = base::decode<Hello>(message);
  const Proof proof{credentials_->secret, nonce_, hello.nonce};
  if (!same_code(hello.proof, proof.of("call", hello.to, hello.words))) {
    return refuse({"the secret is wrong; give every node the same one"});
  }
  Introduction peer = introduction_in(hello.words);
  if (std::string reason = disagreement(me, peer); !reason.empty()) return refuse({reason});
  if (hello.to != me.rank) {
    return refuse({fmt::format("this is rank {}; check the rendezvous", me.rank)});
  }
  if (peer.instance != 0 && peer.instance != me.instance) {
    return refuse({"this is another run of the job", Objection::kUnwanted});
  }
  if (std::optional<Objection> objection = admission(peer)) return refuse(std::move(*objection));
  const std::string mine = words_of(me);
  std::string reply =
      base::encode(Verdict{std::nullopt, mine, proof.of("answer", peer.rank, mine)});
  return {.outcome = Step::Outcome::kAgreed, .reply = std::move(reply), .peer = std::move(peer)};
} catch (const Error&) {
  return {};
}

std::string new_nonce() {
  std::string nonce(kNonceBytes, '\0');
  if (getentropy(nonce.data(), nonce.size()) != 0) base::throw_system_error("get random bytes");
  return nonce;
}

std::uint64_t new_token() {
  std::uint64_t token = 0;
  std::memcpy(&token, new_nonce().data(), sizeof token);
  return token | 1;
}

}  // namespace farside::membership
