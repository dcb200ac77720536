#pragma once

// The language in which an object's promises are written. docs/specifications.md is the guide.

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "farside/object.hpp"
#include "farside/spec/stamp.hpp"

namespace farside::spec {

/// A word of an object's abstract state, named by a string and up to two numbers, as in
/// `{"arrived", rank, round}`. It starts at 0, and lies on no node. Calls affect each other only
/// through facts.
struct Fact {
  template <std::integral First = Word, std::integral Second = Word>
  constexpr Fact(const char* title, First i = 0, Second j = 0)  // NOLINT(*-explicit-constructor)
      : name(title), first(static_cast<Word>(i)), second(static_cast<Word>(j)) {}

  /// The same fact, holding an encoded value of `size` bytes whose words are read and written one
  /// by one. Not for atomics.
  [[nodiscard]] constexpr Fact tearing(std::size_t size) const {
    Fact fact = *this;
    fact.bytes = std::max(size, sizeof(Word));
    return fact;
  }

  const char* name;
  Word first;
  Word second;
  std::size_t bytes = sizeof(Word);
};

/// One call, as its specification sees it. Each use of a fact happens at a stamp, and promises
/// synchronisation edges between stamps:
/// - from a write of a fact to the fact's next write, and to each read that finds it, unless a
///   thread finds its own CW;
/// - from a read to each write that it misses.
/// An execution is allowed if those edges and preserved program order have no cycle.
class Event {
 public:
  /// For the library: `perform` makes events.
  Event(const Call& call, std::span<const Word> arguments) : call_(call), arguments_(arguments) {}

  [[nodiscard]] Rank rank() const { return call_.object().node().rank(); }
  [[nodiscard]] int thread_index() const { return call_.object().node().thread_index(); }
  [[nodiscard]] const Ranks& participants() const { return call_.object().participants(); }
  [[nodiscard]] Word argument(std::size_t index) const;
  /// A number in the object's kind: "home" in "Lock(home=1)".
  [[nodiscard]] Word option(std::string_view name) const;

  // Stamps and edges.

  /// A stamp that only orders, and uses no fact: MF, RF(n), GF or GF(n); or WT, which waits for
  /// this call's NIC stamps.
  void stamp(Stamp stamp);

  /// Writes a fact, at CW, MF, GF, GF(n) or NRW(n).
  void write(Stamp stamp, Fact fact, Word value = 1);

  /// Reads a fact, at CR, WT, MF or NRR(n). It gives any value that leaves the execution allowed.
  /// The call waits for a value from the NIC, so NLW(n) and WT follow NRR(n), and NAR(n) below.
  [[nodiscard]] Word read(Stamp stamp, Fact fact);

  /// A read and a write, at CAS, MF or NAR(n). Both return the old value. The updates of a fact are
  /// atomic if all are at CAS or MF, or all at NAR towards one node. A mixture can lose updates.
  Word add(Stamp stamp, Fact fact, Word n);
  Word compare_swap(Stamp stamp, Fact fact, Word expected, Word desired);

  /// Numbers the calls of one thread, or of threads that take turns: 0, 1, 2... It promises
  /// nothing within a thread; between threads it is a CR and a CW.
  Word count(Fact fact);

  // Rules.

  /// The call returns only when `rule`, which reads facts, holds.
  template <std::predicate Rule>
  void await(Rule rule) {
    call_.object().node().await(rule, {}, call_.where());
  }

  /// Waits until a read of the fact at `stamp` gives a value other than 0, and returns that value.
  Word await(Stamp stamp, Fact fact);

  /// Any number below `count`, which is at most 1,024: the implementation is free to pick.
  [[nodiscard]] Word choose(Word count);

  /// A precondition that the caller must meet. Throws UsageError if it does not hold.
  void require(bool holds, std::string_view precondition) const;

  /// Sets the result. A call that fails, such as an empty `try_receive`, sets none.
  void returns(Word result) { result_ = call_.returns(result); }

  [[nodiscard]] std::optional<Word> result() const { return result_; }
  /// A Work that covers this call's writes at NRW, for a method that returns one.
  [[nodiscard]] Work work() const { return work_; }

 private:
  Word update(Stamp stamp, Fact fact, bool is_add, Word operand, Word desired);

  const Call& call_;
  std::span<const Word> arguments_;
  std::optional<Word> result_;
  Work work_;
};

/// All that an object promises: what each of its methods does as one event.
struct Specification {
  std::string name;
  std::map<std::string, std::function<void(Event&)>, std::less<>> methods;
};

}  // namespace farside::spec
