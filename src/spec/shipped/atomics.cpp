#include <cstdint>

#include "farside/objects/atomic.hpp"
#include "farside/objects/sc_region.hpp"
#include "farside/objects/versioned.hpp"
#include "spec/shipped/catalogue.hpp"
#include "spec/shipped/values.hpp"

namespace farside::spec {
namespace {

/// The same move for fewer callers.
template <class T>
Move<T> by(const Ranks& callers, Move<T> move) {
  move.callers = callers;
  return move;
}

void add_atomic(Cases& cases) {
  using M = Move<Atomic>;
  const M load = {"load", [](Atomic& it) { return it.load(); }};
  const M store = {"store", [](Atomic& it, Word value) { it.store(value); }};
  const M exchange = {"exchange", [](Atomic& it, Word value) { return it.exchange(value); }};
  const M add = {"fetch_add", [](Atomic& it, Word value) { return it.fetch_add(value); }};
  const M claim = {"compare_swap",
                   [](Atomic& it, Word value) { return it.compare_swap(0, value); }};
  cases.push_back({"Atomic", "", subject<Atomic>({by({0}, add), by({1}, store), by({2}, load)})});
  cases.push_back({"Atomic",
                   "every method, two threads on a node",
                   subject<Atomic>({load, store, exchange, add, claim}),
                   {.nodes = 2, .calls = 1, .threads = {0, 1, 1}}});
  cases.push_back({"Atomic",
                   "every method, two calls",
                   subject<Atomic>({load, store, exchange, add, claim}),
                   {.nodes = 2},
                   false});
}

/// Twice four bytes, which is enough to tear.
void add_versioned(Cases& cases) {
  using Record = Versioned<Word>;
  using M = Move<Record>;
  static constexpr auto kDigest = [](Record::Snapshot it) { return 1000 * it.version + it.value; };
  const M try_read = {"try_read", [](Record& it) {
                        const auto found = it.try_read();
                        return found ? std::optional(kDigest(*found)) : std::nullopt;
                      }};
  const M read = {"read", [](Record& it) { return kDigest(it.read()); }};
  const M write = {"write", [](Record& it, Word value) { return it.write(value); }};
  const M write_if = {"write_if(1)",
                      [](Record& it, Word value) -> Word { return it.write_if(1, value) ? 1 : 0; }};
  const M update = {"update", [](Record& it, Word value) {
                      return kDigest(it.update([&](Word& old) { old += value; }));
                    }};
  cases.push_back(
      {"Versioned", "", subject<Record>({by({0}, read), by({1}, update), by({2}, write_if)})});
  cases.push_back({"Versioned",
                   "failing reads",
                   subject<Record>({by({0}, try_read), by({1}, write)}),
                   {.nodes = 2}});
  cases.push_back({"Versioned",
                   "every method, two threads on a node",
                   subject<Record>({try_read, read, write, write_if, update}),
                   {.nodes = 2, .calls = 1, .threads = {0, 1, 1}},
                   false});
}

template <class Value>
struct RegionMoves {
  using Memory = ScRegion<Value>;

  static std::string on(const char* method, Rank host) {
    return method + (" on " + std::to_string(host));
  }
  static Move<Memory> read(Rank host) {
    return {on("read", host), [host](Memory& it) { return it.read({host}).digest(); }};
  }
  static Move<Memory> write(Rank host) {
    return {on("write", host),
            [host](Memory& it, Word value) { it.write({host}, Value::of(value)); }};
  }
  static Subject every_method() {
    return subject<Memory>(
        {read(0),
         write(0),
         {"exchange",
          [](Memory& it, Word value) { return it.exchange({}, Value::of(value)).digest(); }},
         {"compare_swap", [](Memory& it, Word value) {
            return it.compare_swap({}, {}, Value::of(value)).digest();
          }}});
  }
  /// Has store buffering and message passing among its clients.
  static Subject two_hosts() {
    return subject<Memory>(
        {by({0}, write(1)), by({0}, read(2)), by({1}, write(2)), by({1}, read(1))});
  }
};

void add_sc_region(Cases& cases) {
  using Bytes = ScRegion<std::uint8_t>;
  const VerifyOptions two_threads = {.nodes = 2, .calls = 1, .threads = {0, 1, 1}};
  const VerifyOptions two_nodes = {.nodes = 2, .calls = 1};
  cases.push_back({"ScRegion", "a word", RegionMoves<Short>::two_hosts()});
  cases.push_back({"ScRegion", "two words", RegionMoves<Long>::two_hosts(), {}, false});
  cases.push_back({"ScRegion", "a word, every method, two threads on a node",
                   RegionMoves<Short>::every_method(), two_threads});
  cases.push_back(
      {"ScRegion", "two words, every method", RegionMoves<Long>::every_method(), two_nodes});
  cases.push_back(
      {"ScRegion",
       "a byte that wraps around",
       subject<Bytes>({{"fetch_add(200)", [](Bytes& it) -> Word { return it.fetch_add({}, 200); }},
                       {"compare_swap(144, 1)",
                        [](Bytes& it) -> Word { return it.compare_swap({}, 144, 1); }}}),
       {.nodes = 2}});
}

}  // namespace

Cases atomic_cases() {
  Cases cases;
  add_atomic(cases);
  add_versioned(cases);
  add_sc_region(cases);
  return cases;
}

}  // namespace farside::spec
