#include "farside/spec/library.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

/// Each GF of a round comes before each CR of that round.
void arrive_and_wait(Event& call) {
  const Word round = call.count({"rounds", call.rank()});
  call.write(GF, {"arrived", call.rank(), round});
  for (const Rank rank : call.participants()) call.await(CR, {"arrived", rank, round});
}

}  // namespace

const Specification& barrier() {
  static const Specification specification = {"Barrier", {{"arrive_and_wait", arrive_and_wait}}};
  return specification;
}

}  // namespace farside::spec
