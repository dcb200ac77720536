#include "membership/handshake.hpp"

#include <fmt/core.h>
#include <sodium.h>
#include <unistd.h>

#include <algorithm>

#include "base/system.hpp"
#include "base/wire.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::membership {
namespace {

constexpr std::string_view kAnyProtocol = "Farside rendezvous ";
constexpr std::string_view kProtocol = "Farside rendezvous 1";
constexpr std::uint64_t kWelcome = 1;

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
    base::Writer all;
    all.text(role).text(challenge).text(response).number(static_cast<std::uint64_t>(to));
    return hmac(secret, all.text(words).take());
  }
};

bool same_code(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string words_of(const Introduction& node) {
  base::Writer words;
  words.text(node.job).number(static_cast<std::uint64_t>(node.size)).text(node.terms);
  return words.number(static_cast<std::uint64_t>(node.rank)).text(node.card).take();
}

Rank read_up_to(base::Reader& reader, Rank most) {
  const std::uint64_t number = reader.number();
  if (std::cmp_greater(number, most)) throw Error("a number is out of range");
  return static_cast<Rank>(number);
}

Introduction introduction_in(std::string_view words) {
  base::Reader reader(words);
  Introduction node;
  node.job = reader.text();
  node.size = read_up_to(reader, limits::kMaxNodes);
  node.terms = reader.text();
  node.rank = read_up_to(reader, node.size - 1);
  node.card = reader.text();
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
Step refused(std::string reason) {
  reason.resize(std::min(reason.size(), kMaxHandshakeBytes / 4));
  std::ranges::replace_if(
      reason, [](char c) { return c < ' ' || c > '~'; }, '?');
  return {.outcome = Step::Outcome::kRefused, .reason = std::move(reason)};
}

Step refuse(std::string reason) {
  Step step = refused(std::move(reason));
  step.reply = base::Writer().number(0).text(step.reason).take();
  return step;
}

}  // namespace

Step Caller::hear(std::string_view message) try {
  return challenge_.empty() ? hear_challenge(message) : hear_verdict(message);
} catch (const Error&) {
  return {};
}

Step Caller::hear_challenge(std::string_view message) {
  base::Reader reader(message);
  const std::string_view protocol = reader.text();
  if (!protocol.starts_with(kAnyProtocol)) return {};
  if (protocol != kProtocol) {
    return refused(fmt::format("it speaks {}, but this node {}; use one version on every node",
                               protocol, kProtocol));
  }
  challenge_ = reader.text();
  if (challenge_.size() != kNonceBytes) return {};
  const std::string words = words_of(credentials_->me);
  const Proof proof{credentials_->secret, challenge_, nonce_};
  base::Writer hello;
  hello.text(nonce_).number(static_cast<std::uint64_t>(callee_)).text(words);
  return {Step::Outcome::kGoOn, hello.text(proof.of("call", callee_, words)).take()};
}

Step Caller::hear_verdict(std::string_view message) const {
  base::Reader reader(message);
  const bool welcome = reader.number() == kWelcome;
  const std::string_view words = reader.text();
  if (!welcome) return refused(std::string(words));
  const Proof proof{credentials_->secret, challenge_, nonce_};
  if (!same_code(reader.text(), proof.of("answer", credentials_->me.rank, words))) {
    return refused("it does not know the job's secret; check the rendezvous");
  }
  return {.outcome = Step::Outcome::kAgreed, .peer = introduction_in(words)};
}

std::string Callee::challenge() const { return base::Writer().text(kProtocol).text(nonce_).take(); }

Step Callee::hear(std::string_view message, const std::function<bool(Rank)>& is_expected) const
    try {
  const Introduction& me = credentials_->me;
  base::Reader reader(message);
  const Proof proof{credentials_->secret, nonce_, reader.text()};
  const Rank to = read_up_to(reader, limits::kMaxNodes);
  const std::string_view words = reader.text();
  if (!same_code(reader.text(), proof.of("call", to, words))) {
    return refuse("the secret is wrong; give every node the same one");
  }
  Introduction peer = introduction_in(words);
  if (std::string reason = disagreement(me, peer); !reason.empty()) return refuse(reason);
  if (to != me.rank) return refuse(fmt::format("this is rank {}; check the rendezvous", me.rank));
  if (!is_expected(peer.rank)) {
    return refuse(
        fmt::format("the job has a rank {} already; give each node its own rank", peer.rank));
  }
  const std::string mine = words_of(me);
  base::Writer welcome;
  welcome.number(kWelcome).text(mine).text(proof.of("answer", peer.rank, mine));
  return {.outcome = Step::Outcome::kAgreed, .reply = welcome.take(), .peer = std::move(peer)};
} catch (const Error&) {
  return {};
}

std::string new_nonce() {
  std::string nonce(kNonceBytes, '\0');
  if (getentropy(nonce.data(), nonce.size()) != 0) base::throw_system_error("get random bytes");
  return nonce;
}

}  // namespace farside::membership
