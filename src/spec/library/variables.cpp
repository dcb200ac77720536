// A variable has a copy on each node. Loads and stores touch the caller's, and a broadcast carries
// the value that it has at the call to others. Only a SharedVar tears.

#include "farside/spec/library.hpp"
#include "farside/spec/specification.hpp"
#include "spec/library/one_thread.hpp"

namespace farside::spec {
namespace {

/// Which fact is the copy on a rank.
using Copy = Fact (*)(const Event&, Rank);

Fact replica(const Event& call, Rank on) { return Fact("replica", on).tearing(call.argument(0)); }
Fact copy(const Event& /*call*/, Rank on) { return {"copy", on}; }
Fact my_row(const Event& call, Rank on) { return {"row", call.rank(), on}; }

template <Copy kCopy>
void load(Event& call) {
  call.returns(call.read(CR, kCopy(call, call.rank())));
}

void load_row(Event& call) { call.returns(call.read(CR, {"row", call.argument(0), call.rank()})); }

template <Copy kCopy, std::size_t kValue = 0>
void store(Event& call) {
  call.write(CW, kCopy(call, call.rank()), call.argument(kValue));
}

void send_from_any_thread(Event& call, Rank to, Fact fact, Word value) {
  call.write(NRW(to), fact, value);
}

template <Copy kCopy, std::size_t kReceivers = 0, auto kSend = send_fact>
void broadcast(Event& call) {
  const Word value = call.read(CR, kCopy(call, call.rank()));
  for (const Rank rank : call.participants()) {
    const bool is_named = (call.argument(kReceivers) >> rank & 1) != 0;
    if (is_named && rank != call.rank()) kSend(call, rank, kCopy(call, rank), value);
  }
}

}  // namespace

/// The first argument of each call is the size of the value.
const Specification& shared_var() {
  static const Specification specification = {
      "SharedVar",
      {{"load", load<replica>},
       {"store", store<replica, 1>},
       {"broadcast", broadcast<replica, 1, send_from_any_thread>}}};
  return specification;
}

const Specification& owned_var() {
  static const Specification specification = {
      "OwnedVar",
      {{"load", load<copy>}, {"store", alone<store<copy>>}, {"broadcast", alone<broadcast<copy>>}}};
  return specification;
}

const Specification& state_table() {
  static const Specification specification = {"StateTable",
                                              {{"load", load_row},
                                               {"store", alone<store<my_row>>},
                                               {"broadcast", alone<broadcast<my_row>>}}};
  return specification;
}

}  // namespace farside::spec
