#include "runtime/check_protocol.hpp"

#include <fmt/core.h>

#include "base/codec.hpp"
#include "farside/error.hpp"

namespace farside::runtime {
namespace {

/// Raise the protocol's number with any change to it, or to check/guest/interface.hpp.
constexpr std::string_view kProtocol = FARSIDE_VERSION " (check protocol 5)";

struct EncodedReady {
  std::string protocol;
  pid_t process = 0;
  Word interface = 0;
  Word registers = 0;
  MSGPACK_DEFINE(protocol, process, interface, registers)
};

}  // namespace

std::string encode_ready(const Ready& ready) {
  return base::encode(
      EncodedReady{std::string(kProtocol), ready.process, ready.interface, ready.registers});
}

Ready decode_ready(std::string_view bytes) {
  EncodedReady message;
  try {
    message = base::decode<EncodedReady>(bytes);
  } catch (const Error&) {
    message.protocol = "of another version";
  }
  if (message.protocol != kProtocol) {
    throw UsageError(fmt::format(
        "the program was built with Farside {} and the command is {}; rebuild the program, or use "
        "the command that came with its library",
        message.protocol, kProtocol));
  }
  return {message.process, message.interface, message.registers};
}

}  // namespace farside::runtime
