// A release comes before the next acquisition. The locks differ in the stamps of the release.

#include "farside/spec/library.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

constexpr Fact kHeld = {"held"};

void acquire(Event& call) {
  call.await([&] { return call.compare_swap(MF, kHeld, 0, 1) == 0; });
}

void release_weakly(Event& call) { call.write(CW, kHeld, 0); }

void release_towards_home(Event& call) {
  const auto home = static_cast<Rank>(call.option("home"));
  call.stamp(RF(home));
  call.write(NRW(home), kHeld, 0);
}

void release_strongly(Event& call) { call.write(GF, kHeld, 0); }

}  // namespace

const Specification& weak_lock() {
  static const Specification specification = {"WeakLock",
                                              {{"lock", acquire}, {"unlock", release_weakly}}};
  return specification;
}

const Specification& node_lock() {
  static const Specification specification = {
      "NodeLock", {{"lock", acquire}, {"unlock", release_towards_home}}};
  return specification;
}

const Specification& strong_lock() {
  static const Specification specification = {"StrongLock",
                                              {{"lock", acquire}, {"unlock", release_strongly}}};
  return specification;
}

}  // namespace farside::spec
