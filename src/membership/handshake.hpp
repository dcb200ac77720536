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
};

struct Credentials {
  Introduction me;
  std::string secret;
};

/// What follows from one message. Any outcome but the first ends the handshake.
struct Step {
  enum class Outcome : std::uint8_t { kGoOn, kAgreed, kRefused, kGarbled };

  Outcome outcome = Outcome::kGarbled;
  std::string reply = {};   ///< To be sent, if there is one.
  std::string reason = {};  ///< For a refusal: printable.
  Introduction peer = {};   ///< On agreement.
};

/// The credentials must outlive either side of a handshake. A nonce is used once.
class Caller {
 public:
  Caller(const Credentials& credentials, Rank callee, std::string nonce)
      : credentials_(&credentials), callee_(callee), nonce_(std::move(nonce)) {}

  Step hear(std::string_view message);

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

  /// `is_expected` says whether a rank of the job has yet to call.
  [[nodiscard]] Step hear(std::string_view message,
                          const std::function<bool(Rank)>& is_expected) const;

 private:
  const Credentials* credentials_;
  std::string nonce_;
};

std::string new_nonce();

}  // namespace farside::membership
