#include "runtime/check_protocol.hpp"

#include <fmt/core.h>

#include "base/codec.hpp"
#include "farside/error.hpp"

namespace farside::runtime {
namespace {

/// Raise the protocol's number with any change to it, or to check/guest/interface.hpp.
constexpr std::string_view kDialect = FARSIDE_VERSION " (check protocol 5)";

struct EncodedOffer {
  std::string dialect;
  pid_t process = 0;
  Word interface = 0;
  Word registers = 0;
  MSGPACK_DEFINE(dialect, process, interface, registers)
};

}  // namespace

std::string encode_offer(const Offer& offer) {
  return base::encode(
      EncodedOffer{std::string(kDialect), offer.process, offer.interface, offer.registers});
}

Offer decode_offer(std::string_view bytes) {
  EncodedOffer message;
  try {
    message = base::decode<EncodedOffer>(bytes);
  } catch (const Error&) {
    message.dialect = "of another version";
  }
  if (message.dialect != kDialect) {
    throw UsageError(fmt::format(
        "the program was built with Farside {} and the command is {}; rebuild the program, or use "
        "the command that came with its library",
        message.dialect, kDialect));
  }
  return {message.process, message.interface, message.registers};
}

}  // namespace farside::runtime
