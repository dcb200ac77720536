// What Barrier and Group promise. A node's k-th call belongs to round k, and returns once every
// participant has entered that round.

#include <vector>

#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

/// Each GF of a round comes before each CR of that round, so earlier puts have landed for everyone.
void arrive_and_wait(Event& call) {
  const Word round = call.count({"rounds", call.rank()});
  call.write(GF, {"arrived", call.rank(), round});
  for (const Rank rank : call.participants()) call.await(CR, {"arrived", rank, round});
}

/// Enters a Group's round, and returns its number. Each CW of a round comes before each CR of it,
/// but a CW waits for no raw put. If the calls disagree, all throw. The arguments are what all
/// calls must agree on, the caller's data, and the root.
Word enter_round(Event& call) {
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

void broadcast_data(Event& call) {
  call.returns(call.read(CR, {"data", call.argument(2), enter_round(call)}));
}

/// Returns everybody's data in the order of their ranks, for the caller's operation to combine.
void all_reduce(Event& call) {
  const Word round = enter_round(call);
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
  static const Specification specification = {
      "Group", {{"broadcast", broadcast_data}, {"all_reduce", all_reduce}}};
  return specification;
}

}  // namespace farside::spec
