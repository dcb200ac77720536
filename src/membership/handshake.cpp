#include "membership/handshake.hpp"

#include <fmt/core.h>
#include <sodium.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <tuple>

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
  std::string payload;
  std::string proof;

  MSGPACK_DEFINE(nonce, to, payload, proof)
};

struct Reply {
  std::optional<std::uint8_t> rejection;
  std::string payload;  ///< An identity, or the reason for the rejection.
  std::string proof = {};

  MSGPACK_DEFINE(rejection, payload, proof)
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

/// Binds an identity to one connection, one direction and one addressee.
struct Proof {
  std::string_view secret;
  std::string_view challenge;
  std::string_view response;

  [[nodiscard]] std::string of(std::string_view role, Rank to, std::string_view payload) const {
    return hmac(secret, base::encode(std::tie(role, challenge, response, to, payload)));
  }
};

bool same_code(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

Identity decode_identity(std::string_view payload) {
  auto node = base::decode<Identity>(payload);
  if (node.rank < 0 || node.rank >= node.size || node.size > limits::kMaxNodes) {
    throw Error("a number is out of range");
  }
  return node;
}

/// Says how two nodes differ. Empty if they belong to one job.
std::string disagreement(const Identity& a, const Identity& b) {
  if (a.job != b.job) {
    return fmt::format(
        "rank {} is in job \"{}\", but rank {} is in job \"{}\"; give each job its own rendezvous, "
        "and its nodes the same FARSIDE_JOB",
        a.rank, a.job, b.rank, b.job);
  }
  if (a.size == b.size && a.settings == b.settings) return {};
  return fmt::format(
      "the nodes disagree on the job: rank {} has {} nodes, {}, but rank {} has {} nodes, {}; "
      "start them all with the same build and options",
      a.rank, a.size, a.settings, b.rank, b.size, b.settings);
}

/// Anybody may have written the reason, and it ends up on a terminal.
HandshakeStep rejected(Rejection rejection) {
  std::string& reason = rejection.reason;
  reason.resize(std::min(reason.size(), kMaxHandshakeBytes / 4));
  std::ranges::replace_if(
      reason, [](char c) { return c < ' ' || c > '~'; }, '?');
  return {.outcome = HandshakeStep::Outcome::kRejected, .rejection = std::move(rejection)};
}

}  // namespace

HandshakeStep reject(Rejection rejection) {
  HandshakeStep step = rejected(std::move(rejection));
  step.reply = base::encode(Reply{step.rejection.kind, step.rejection.reason});
  return step;
}

HandshakeStep CallerHandshake::receive(std::string_view message) try {
  return is_challenged() ? receive_reply(message) : receive_challenge(message);
} catch (const Error&) {
  return {};
}

HandshakeStep CallerHandshake::receive_challenge(std::string_view message) {
  const auto [protocol, nonce] = base::decode<Challenge>(message);
  if (!protocol.starts_with(kAnyProtocol)) return {};
  if (protocol != kProtocol) {
    return rejected({fmt::format("it speaks {}, but this node {}; use one version on every node",
                                 protocol, kProtocol)});
  }
  if (nonce.size() != kNonceBytes) return {};
  challenge_ = nonce;
  const std::string payload = base::encode(credentials_->me);
  const Proof proof{credentials_->secret, challenge_, nonce_};
  return {HandshakeStep::Outcome::kContinue,
          base::encode(Hello{nonce_, callee_, payload, proof.of("call", callee_, payload)})};
}

HandshakeStep CallerHandshake::receive_reply(std::string_view message) const {
  const auto reply = base::decode<Reply>(message);
  if (reply.rejection) {
    if (*reply.rejection > Rejection::kLater) return {};
    return rejected({reply.payload, static_cast<Rejection::Kind>(*reply.rejection)});
  }
  const Proof proof{credentials_->secret, challenge_, nonce_};
  if (!same_code(reply.proof, proof.of("answer", credentials_->me.rank, reply.payload))) {
    return rejected({"it does not know the job's secret; check the rendezvous"});
  }
  return {.outcome = HandshakeStep::Outcome::kAgreed, .peer = decode_identity(reply.payload)};
}

std::string CalleeHandshake::challenge() const {
  return base::encode(Challenge{std::string(kProtocol), nonce_});
}

HandshakeStep CalleeHandshake::receive(std::string_view message,
                                       const AdmissionCheck& admission) const try {
  const Identity& me = credentials_->me;
  const auto hello = base::decode<Hello>(message);
  const Proof proof{credentials_->secret, nonce_, hello.nonce};
  if (!same_code(hello.proof, proof.of("call", hello.to, hello.payload))) {
    return reject({"the secret is wrong; give every node the same one"});
  }
  Identity peer = decode_identity(hello.payload);
  if (std::string reason = disagreement(me, peer); !reason.empty()) return reject({reason});
  if (hello.to != me.rank) {
    return reject({fmt::format("this is rank {}; check the rendezvous", me.rank)});
  }
  if (peer.run_id != 0 && peer.run_id != me.run_id) {
    return reject({"this is another run of the job", Rejection::kUnwanted});
  }
  if (std::optional<Rejection> rejection = admission(peer)) return reject(std::move(*rejection));
  const std::string mine = base::encode(me);
  std::string reply = base::encode(Reply{std::nullopt, mine, proof.of("answer", peer.rank, mine)});
  return {.outcome = HandshakeStep::Outcome::kAgreed,
          .reply = std::move(reply),
          .peer = std::move(peer)};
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
