// What SharedVar, OwnedVar and StateTable promise. A variable has a copy on each node. A load (CR)
// or a store (CW) touches the caller's copy, and a broadcast carries the value that it has at the
// call to the others (NRW). No value tears.

#include "farside/spec/library.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

/// Which fact is the copy on a rank.
using Copy = Fact (*)(const Event&, Rank);

Fact replica(const Event& /*call*/, Rank on) { return {"replica", on}; }
Fact copy(const Event& /*call*/, Rank on) { return {"copy", on}; }
Fact my_row(const Event& call, Rank on) { return {"row", call.rank(), on}; }

template <Copy kCopy>
void load(Event& call) {
  call.returns(call.read(CR, kCopy(call, call.rank())));
}

void load_row(Event& call) { call.returns(call.read(CR, {"row", call.argument(0), call.rank()})); }

template <Copy kCopy>
void store(Event& call) {
  call.write(CW, kCopy(call, call.rank()), call.argument(0));
}

void send(Event& call, Rank to, Fact fact, Word value) { call.write(NRW(to), fact, value); }

/// As `send`, but it first waits until what the node's other threads have sent there has landed.
void send_in_turn(Event& call, Rank to, Fact fact, Word value) {
  const Fact sender = {"sender", call.rank(), to};
  const Fact landed = {"landed", call.rank(), to};
  const Word earlier = call.count({"sent", call.rank(), to});
  const auto thread = static_cast<Word>(call.thread_index());
  if (call.read(CR, sender) != thread) {
    if (earlier != 0) call.await([&] { return call.read(CR, landed) == earlier; });
    call.write(CW, sender, thread);
  }
  send(call, to, fact, value);
  send(call, to, landed, earlier + 1);
}

template <Copy kCopy, auto kSend = send_in_turn>
void broadcast(Event& call) {
  const Word value = call.read(CR, kCopy(call, call.rank()));
  for (const Rank rank : call.participants()) {
    const bool is_named = (call.argument(0) >> rank & 1) != 0;
    if (is_named && rank != call.rank()) kSend(call, rank, kCopy(call, rank), value);
  }
}

}  // namespace

const Specification& shared_var() {
  static const Specification specification = {"SharedVar",
                                              {{"load", load<replica>},
                                               {"store", store<replica>},
                                               {"broadcast", broadcast<replica, send>}}};
  return specification;
}

const Specification& owned_var() {
  static const Specification specification = {
      "OwnedVar", {{"load", load<copy>}, {"store", store<copy>}, {"broadcast", broadcast<copy>}}};
  return specification;
}

const Specification& state_table() {
  static const Specification specification = {
      "StateTable",
      {{"load", load_row}, {"store", store<my_row>}, {"broadcast", broadcast<my_row>}}};
  return specification;
}

}  // namespace farside::spec
