#include "runtime/check_protocol.hpp"

#include <fmt/core.h>

#include "base/wire.hpp"
#include "farside/error.hpp"

namespace farside::runtime {
namespace {

/// Raise the protocol's number with any change to it, or to check/guest/interface.hpp.
constexpr std::string_view kDialect = FARSIDE_VERSION " (check protocol 3)";

}  // namespace

std::string encode_offer(const Offer& offer) {
  base::Writer out;
  return out.text(kDialect)
      .number(offer.process)
      .number(offer.interface)
      .number(offer.registers)
      .take();
}

Offer decode_offer(std::string_view bytes) {
  base::Reader in(bytes);
  if (const std::string_view dialect = in.text(); dialect != kDialect) {
    throw UsageError(fmt::format(
        "the program was built with Farside {} and the command is {}; rebuild the program, or use "
        "the command that came with its library",
        dialect, kDialect));
  }
  return {static_cast<pid_t>(in.number()), in.number(), in.number()};
}

}  // namespace farside::runtime
