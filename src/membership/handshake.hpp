#pragma once

// How two nodes prove to each other that they know the job's secret. No I/O happens here.
//
//   callee: protocol, its nonce
//   caller: its nonce, its identity, HMAC(secret, "call", both nonces, callee's rank, that)
//   callee: its identity, HMAC(secret, "answer", both nonces, caller's rank, that); or why not
//
// The caller goes first, so a caller without the secret gets nothing to test guesses against.
// A recorded handshake does let guesses be tested offline, so a secret must be random.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/codec.hpp"
#include "farside/types.hpp"

namespace farside::membership {

inline constexpr std::size_t kMaxHandshakeBytes = 4096;
inline constexpr std::size_t kNonceBytes = 32;

/// What a node says of itself in a handshake.
struct Identity {
  std::string job;
  Rank size = 0;
  std::string settings;
  Rank rank = 0;
  std::string node_info;
  /// Tells this run of the job from others with its name. Rank 0 draws it; 0 until it is known.
  std::uint64_t run_id = 0;

  MSGPACK_DEFINE(job, size, settings, rank, node_info, run_id)
};

struct Credentials {
  Identity me;
  std::string secret;
};

/// Why a caller is rejected.
struct Rejection {
  enum Kind : std::uint8_t {
    kMismatch,  ///< It has another secret, version, name, size or settings.
    kUnwanted,  ///< Its rank is taken, or it belongs to another run or user.
    kBusy,      ///< The job is running, and the caller's rank is in it or has failed.
    kLater,     ///< The job is running without that rank, or ending. The caller may join the next.
  };

  std::string reason = {};  ///< Printable.
  Kind kind = kMismatch;
};

/// Decides whether to admit a caller that knows the secret and agrees on the job.
using AdmissionCheck = std::function<std::optional<Rejection>(const Identity&)>;

/// What follows from one message. Any outcome but the first ends the handshake.
struct HandshakeStep {
  enum class Outcome : std::uint8_t { kContinue, kAgreed, kRejected, kMalformed };

  Outcome outcome = Outcome::kMalformed;
  std::string reply = {};    ///< To be sent, if there is one.
  Rejection rejection = {};  ///< If rejected.
  Identity peer = {};        ///< If agreed.
};

/// The step that rejects a caller, with the reply that tells it why.
HandshakeStep reject(Rejection rejection);

/// The side that connects. The credentials must outlive either side, and a nonce is used once.
class CallerHandshake {
 public:
  CallerHandshake(const Credentials& credentials, Rank callee, std::string nonce)
      : credentials_(&credentials), callee_(callee), nonce_(std::move(nonce)) {}

  HandshakeStep receive(std::string_view message);

  [[nodiscard]] bool is_challenged() const { return !challenge_.empty(); }

 private:
  HandshakeStep receive_challenge(std::string_view message);
  [[nodiscard]] HandshakeStep receive_reply(std::string_view message) const;

  const Credentials* credentials_;
  Rank callee_;
  std::string nonce_;
  std::string challenge_;  ///< Empty until it has come.
};

/// The side that accepts.
class CalleeHandshake {
 public:
  CalleeHandshake(const Credentials& credentials, std::string nonce)
      : credentials_(&credentials), nonce_(std::move(nonce)) {}

  [[nodiscard]] std::string challenge() const;

  [[nodiscard]] HandshakeStep receive(std::string_view message,
                                      const AdmissionCheck& admission) const;

 private:
  const Credentials* credentials_;
  std::string nonce_;
};

std::string new_nonce();

/// Returns a random number other than 0.
std::uint64_t new_token();

}  // namespace farside::membership
