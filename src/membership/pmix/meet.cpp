#include "membership/pmix/meet.hpp"

#include <sodium.h>

#include <array>
#include <span>

#include "farside/error.hpp"
#include "membership/pmix/client.hpp"

namespace farside::membership::pmix {
namespace {

constexpr std::size_t kDrawnBytes = 32;
constexpr std::size_t kSealedBytes = kDrawnBytes + crypto_box_SEALBYTES;

unsigned char* raw(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

/// Launchers pass data between hosts in the clear. So each node publishes a fresh public key, and
/// rank 0 draws the secret and seals a copy for each.
class LauncherExchange final : public Exchange {
 public:
  explicit LauncherExchange(std::chrono::milliseconds timeout) : timeout_(timeout) {
    if (sodium_init() < 0) throw ResourceError("cannot start libsodium");
    std::string public_key(crypto_box_PUBLICKEYBYTES, '\0');
    std::array<unsigned char, crypto_box_SECRETKEYBYTES> private_key = {};
    crypto_box_keypair(raw(public_key), private_key.data());

    std::vector<std::string> keys = gather(public_key);
    for (const std::string& key : keys) {
      if (key.size() != public_key.size()) throw out_of_step();
    }
    std::string copies = gather(rank() == 0 ? draw_and_seal(keys) : "")[0];
    const std::size_t mine = static_cast<std::size_t>(rank()) * kSealedBytes;
    if (copies.size() != keys.size() * kSealedBytes ||
        crypto_box_seal_open(raw(secret_), raw(copies) + mine, kSealedBytes, raw(public_key),
                             private_key.data()) != 0) {
      throw out_of_step();
    }
  }

  std::string secret() override { return secret_; }

  std::vector<std::string> gather(std::string_view mine) override {
    return pmix::gather(mine, timeout_);
  }

 private:
  static Error out_of_step() {
    return Error(
        "the launcher passed on data of another job; let every process make the same jobs, in the "
        "same order and in one program");
  }

  static std::string draw_and_seal(std::span<std::string> keys) {
    std::array<unsigned char, kDrawnBytes> secret = {};
    randombytes_buf(secret.data(), secret.size());
    std::string copies(keys.size() * kSealedBytes, '\0');
    for (std::size_t rank = 0; rank < keys.size(); ++rank) {
      if (crypto_box_seal(raw(copies) + rank * kSealedBytes, secret.data(), secret.size(),
                          raw(keys[rank])) != 0) {
        throw out_of_step();
      }
    }
    return copies;
  }

  std::chrono::milliseconds timeout_;
  std::string secret_ = std::string(kDrawnBytes, '\0');
};

}  // namespace

Roster meet(const Invitation& invitation) {
  LauncherExchange exchange(invitation.timeout);
  return membership::meet(invitation, exchange);
}

}  // namespace farside::membership::pmix
