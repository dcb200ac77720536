// Each CW of a round comes before each CR of that round. Unlike a barrier's GF, a CW waits for no
// raw put. The arguments are what all calls must agree on, the caller's data, and the root.

#include <vector>

#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

/// Each GF of a round comes before each CR of that round.
void arrive_and_wait(Event& call) {
  const Word round = call.count({"rounds", call.rank()});
  call.write(GF, {"arrived", call.rank(), round});
  for (const Rank rank : call.participants()) call.await(CR, {"arrived", rank, round});
}

/// Returns the number of the round.
Word meet(Event& call) {
  const Word round = call.count({"rounds", call.rank()});
  call.write(CW, {"data", call.rank(), round}, call.argument(1));
  call.write(CW, {"call", call.rank(), round}, call.argument(0));
  bool all_agree = true;
  for (const Rank rank : call.participants()) {
    all_agree &= call.await(CR, {"call", rank, round}) == call.argument(0);
  }
  call.require(all_agree, "the participants made different calls, where all must make the same");
  return round;
}

void spread(Event& call) { call.returns(call.read(CR, {"data", call.argument(2), meet(call)})); }

/// Returns everybody's data in the order of their ranks, for the caller's operation to combine.
void all_reduce(Event& call) {
  const Word round = meet(call);
  std::vector<Word> all;
  for (const Rank rank : call.participants()) all.push_back(call.read(CR, {"data", rank, round}));
  call.returns(encode_bytes(std::as_bytes(std::span(all))));
}

}  // namespace

const Specification& barrier() {
  static const Specification specification = {"Barrier", {{"arrive_and_wait", arrive_and_wait}}};
  return specification;
}

const Specification& group() {
  static const Specification specification = {"Group",
                                              {{"broadcast", spread}, {"all_reduce", all_reduce}}};
  return specification;
}

}  // namespace farside::spec
