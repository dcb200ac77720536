// A libFuzzer target, which `scripts/fuzz rendezvous` builds. No bytes get a stranger into a job,
// change what a member says of itself, or upset a parser.

#include <cstdint>
#include <cstdlib>

#include "membership/parsers.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (!farside::testing::rendezvous_survives(input)) std::abort();
  return 0;
}
