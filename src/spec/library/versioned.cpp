// What Versioned promises. Updates take turns in order of arrival. A `try_read` may fail only while
// an update is landing. As for an Atomic, no call is ordered after a raw put.

#include <array>

#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

constexpr Fact kArrivals = {"arrivals"};
/// Twice the version, and one more while the next is landing.
constexpr Fact kProgress = {"progress"};

void return_snapshot(Event& call, Word version) {
  call.returns(encode(std::array{call.read(CR, {"value", version}), version}));
}

/// Waits until no update is landing and the version is at least `least`. Returns the version.
Word await_version(Event& call, Word least) {
  Word progress = 0;
  call.await([&] {
    progress = call.read(MF, kProgress);
    return progress % 2 == 0 && progress / 2 >= least;
  });
  return progress / 2;
}

Word await_turn(Event& call) { return await_version(call, call.add(MF, kArrivals, 1)); }

Word replace(Event& call, Word version, Word value) {
  call.write(CW, {"value", version + 1}, value);
  call.write(CW, kProgress, 2 * version + 1);
  call.write(MF, kProgress, 2 * version + 2);
  return version + 1;
}

void try_read(Event& call) {
  const Word progress = call.read(MF, kProgress);
  if (progress % 2 == 0) return_snapshot(call, progress / 2);
}

void read(Event& call) { return_snapshot(call, await_version(call, 0)); }

void write(Event& call) { call.returns(replace(call, await_turn(call), call.argument(0))); }

/// If another update has arrived for the same version, it fails once that one has landed.
void write_if(Event& call) {
  const Word version = call.argument(0);
  const Word arrivals = call.compare_swap(MF, kArrivals, version, version + 1);
  if (arrivals > version) await_version(call, version + 1);
  if (arrivals == version) replace(call, await_version(call, version), call.argument(1));
  call.returns(arrivals == version ? 1 : 0);
}

// An `update` is these two, with the caller's change between them.

void begin_update(Event& call) { return_snapshot(call, await_turn(call)); }
void end_update(Event& call) { call.returns(replace(call, call.argument(0), call.argument(1))); }

}  // namespace

const Specification& versioned() {
  static const Specification specification = {"Versioned",
                                              {{"try_read", try_read},
                                               {"read", read},
                                               {"write", write},
                                               {"write_if", write_if},
                                               {"begin_update", begin_update},
                                               {"end_update", end_update}}};
  return specification;
}

}  // namespace farside::spec
