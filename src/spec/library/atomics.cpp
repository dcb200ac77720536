// What Atomic and ScRegion promise. Each call reads or changes its word or element at one instant,
// at MF, so all calls are sequentially consistent. But MF waits for no NIC, so a call is not
// ordered after an earlier raw put, not even one to the same node.

#include "farside/spec/library.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

/// Replaces the fact with `change` of it, at one instant. Returns the old value.
template <class Change>
Word modify(Event& call, Fact fact, Change change) {
  Word old = 0;
  call.await([&] {
    old = call.read(CR, fact);
    return call.compare_swap(MF, fact, old, change(old)) == old;
  });
  return old;
}

/// The word that a call is about, and its operands.
struct Access {
  Fact word;
  std::size_t first_operand;

  [[nodiscard]] Word operand(const Event& call, std::size_t index = 0) const {
    return call.argument(first_operand + index);
  }
};

using Locate = Access (*)(const Event&);
Access only_word(const Event& /*call*/) { return {"word", 0}; }
Access element(const Event& call) { return {{"element", call.argument(0)}, 1}; }

template <Locate kLocate>
void load(Event& call) {
  call.returns(call.read(MF, kLocate(call).word));
}

template <Locate kLocate>
void store(Event& call) {
  const Access at = kLocate(call);
  call.write(MF, at.word, at.operand(call));
}

template <Locate kLocate>
void exchange(Event& call) {
  const Access at = kLocate(call);
  call.returns(modify(call, at.word, [&](Word /*old*/) { return at.operand(call); }));
}

template <Locate kLocate>
void compare_swap(Event& call) {
  const Access at = kLocate(call);
  call.returns(call.compare_swap(MF, at.word, at.operand(call, 0), at.operand(call, 1)));
}

void add_to_word(Event& call) { call.returns(call.add(MF, "word", call.argument(0))); }

/// The second operand is the size of an element, at which the sum wraps around.
void add_to_element(Event& call) {
  const Access at = element(call);
  const Word mask = ~Word{0} >> 8 * (sizeof(Word) - at.operand(call, 1));
  call.returns(modify(call, at.word, [&](Word old) { return (old + at.operand(call)) & mask; }));
}

}  // namespace

const Specification& atomic() {
  static const Specification specification = {"Atomic",
                                              {{"load", load<only_word>},
                                               {"store", store<only_word>},
                                               {"exchange", exchange<only_word>},
                                               {"compare_swap", compare_swap<only_word>},
                                               {"fetch_add", add_to_word}}};
  return specification;
}

const Specification& sc_region() {
  static const Specification specification = {"ScRegion",
                                              {{"read", load<element>},
                                               {"write", store<element>},
                                               {"exchange", exchange<element>},
                                               {"compare_swap", compare_swap<element>},
                                               {"fetch_add", add_to_element}}};
  return specification;
}

}  // namespace farside::spec
