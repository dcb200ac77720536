#include "farside/objects/detail/failures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "farside/error.hpp"

namespace farside::detail {

std::string abandon_call(const Object& object) {
  const auto because_of = [&](std::string_view error) {
    return fmt::format(
        "\"{}\" is of no more use, since rank {} left {}() half done ({}); build another",
        object.name(), object.node().rank(), Call::current()->method(), error);
  };
  std::string cause;
  try {
    throw;
  } catch (const PeerError& error) {
    cause = because_of(error.what());
    // No poison is needed: the others learn of a participant's failure themselves, as a PeerError.
    if (std::ranges::binary_search(object.participants(), error.rank())) return cause;
  } catch (const std::exception& error) {
    cause = because_of(error.what());
  } catch (...) {
    cause = because_of("an unknown exception");
  }
  object.poison(cause);
  return cause;
}

}  // namespace farside::detail
