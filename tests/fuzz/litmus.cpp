// A libFuzzer target, which scripts/fuzz builds. Any text is either refused with a
// `ParseError`, or is a test that comes back unchanged from `print`.

#include <cstdint>
#include <cstdlib>

#include "litmus/parse/parse.hpp"
#include "litmus/print.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace litmus = farside::litmus;
  litmus::Test test;
  try {
    test = litmus::parse({reinterpret_cast<const char*>(data), size});
  } catch (const litmus::ParseError&) {
    return 0;
  }
  if (litmus::parse(litmus::print(test)) != test) std::abort();
  return 0;
}
