#include "farside/objects/barrier.hpp"

#include "spec/shipped/catalogue.hpp"

namespace farside::spec {

Cases barrier_cases() {
  const Subject barrier =
      subject<Barrier>({{"arrive_and_wait", [](Barrier& it) { it.arrive_and_wait(); }}});
  return {{"Barrier", "", barrier, {.calls = 3}}};
}

}  // namespace farside::spec
