#pragma once

// How two nodes prove to each other that they know the job's secret. No I/O happens here.
//
//   callee: protocol, its nonce
//   caller: its nonce, its introduction, HMAC(secret, "call", both nonces, callee's rank, that)
//   callee: its introduction, HMAC(secret, "answer", both nonces, caller's rank, that); or why not
//
// The caller goes first, so a stranger who calls gets nothing to test guesses against.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "farside/types.hpp"

namespace farside::membership {

inline constexpr std::size_t kMaxHandshakeBytes = 4096;
inline constexpr std::size_t kNonceBytes = 32;

struct Introduction {
  std::string job;
  Rank size = 0;
  std::string terms;
  Rank rank = 0;
  std::string card;
  /// Tells this run of the job from others with its name. Rank 0 draws it; 0 until it has told.
  std::uint64_t instance = 0;
};

struct Credentials {
  Introduction me;
  std::string secret;
};

/// Why a caller is refused.
struct Objection {
  enum Kind : std::uint8_t {
    kMismatch,  ///< It has another secret, version, name, size or terms.
    kUnwanted,
    kBusy,   ///< The job is running, and the caller's rank is in it or has failed.
    kLater,  ///< The job is running without that rank, or ending. The next may want the caller.
  };

  std::string reason = {};  ///< Printable.
  Kind kind = kMismatch;
};

/// Judges a caller who knows the secret and agrees on the job.
using Admission = std::function<std::optional<Objection>(const Introduction&)>;

/// What follows from one message. Any outcome but the first ends the handshake.
struct Step {
  enum class Outcome : std::uint8_t { kGoOn, kAgreed, kRefused, kGarbled };

  Outcome outcome = Outcome::kGarbled;
  std::string reply = {};    ///< To be sent, if there is one.
  Objection objection = {};  ///< For a refusal.
  Introduction peer = {};    ///< On agreement.
};

/// A refusal with its reply.
Step refuse(Objection objection);

/// The credentials must outlive either side of a handshake. A nonce is used once.
class Caller {
 public:
  Caller(const Credentials& credentials, Rank callee, std::string nonce)
      : credentials_(&credentials), callee_(callee), nonce_(std::move(nonce)) {}

  Step hear(std::string_view message);

  [[nodiscard]] bool is_challenged() const { return !challenge_.empty(); }

 private:
  Step hear_challenge(std::string_view message);
  [[nodiscard]] Step hear_verdict(std::string_view message) const;

  const Credentials* credentials_;
  Rank callee_;
  std::string nonce_;
  std::string challenge_;  ///< Empty until it has come.
};

class Callee {
 public:
  Callee(const Credentials& credentials, std::string nonce)
      : credentials_(&credentials), nonce_(std::move(nonce)) {}

  [[nodiscard]] std::string challenge() const;

  [[nodiscard]] Step hear(std::string_view message, const Admission& admission) const;

 private:
  const Credentials* credentials_;
  std::string nonce_;
};

std::string new_nonce();

/// Random, and not 0.
std::uint64_t new_token();

}  // namespace farside::membership
