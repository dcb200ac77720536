#pragma once

// Programs for two nodes. Between them they need every fence and wait of Rome, as
// tests/spec/mutants shows.

#include <algorithm>
#include <array>
#include <vector>

#include "farside/expect.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/rome.hpp"
#include "objects/memory/rome/versions.hpp"

namespace farside::testing::rome_races {

inline RomeOptions tiny(std::size_t versions = 2) {
  return {.base_capacity = 1, .log_capacity = 1, .versions = versions};
}

constexpr Word record_of(Word version) { return 100 + version; }
constexpr Word change_of(Word version) { return 200 + version; }

/// Appends, compacts, appends, and compacts into the first version's slot unless that is pinned.
inline void write_history(Rome<Word>& rome) {
  rome.append(change_of(0));
  rome.compact(std::array{record_of(1)});
  rome.append(change_of(1));
  observe("reused", rome.try_compact(std::array{record_of(2)}) ? 1 : 0);
}

/// Expects a state of that history, and returns how many writes came before it.
inline Word writes_before(const Rome<Word>::Snapshot& seen) {
  const Word version = seen.version();
  expect(seen.base().size() == (version == 0 ? 0 : 1) && seen.log().size() <= 1, "sizes");
  for (const Word record : seen.base()) expect(record == record_of(version), "its own base");
  for (const Word change : seen.log()) expect(change == change_of(version), "its own log");
  return 2 * version + seen.log().size();
}

inline void remote_reader(Node& node) {
  Rome<Word> rome(node, "rome", tiny());
  if (node.rank() == 0) return write_history(rome);
  observe("writes", writes_before(rome.read()));
}

inline void local_reader(Node& node) {
  Rome<Word> rome(node, "rome", tiny());
  if (node.rank() != 0) return;
  const Thread reader = node.spawn([&] { observe("writes", writes_before(rome.read())); });
  write_history(rome);
}

/// Reads as RangeStore does. Expects a state of that history, and returns the writes before it.
inline Word read_again(rome::Versions& versions) {
  Node& node = versions.object().node();
  RomePin pin = versions.pin_in_one_trip();
  if (pin.version() == rome::Versions::kUnknownVersion) {
    versions.set_header(node.read(versions.remote_header(pin)[0]), pin);
  }
  const Word version = pin.version();
  const RemoteSpan<Word> base = pin.remote_base().as<Word>();
  const RemoteSpan<Word> log = pin.remote_log().as<Word>();
  expect(base.size() == (version == 0 ? 0 : 1) && log.size() <= 1, "sizes");
  expect(base.empty() || node.read(base[0]) == record_of(version), "its own base");
  expect(log.empty() || node.read(log[0]) == change_of(version), "its own log");
  return 2 * version + log.size();
}

/// One thread reads twice. The second read finds the same version, the next, or the one after that
/// in the same slot.
inline void returning_reader(Node& node) {
  Rome<Word> rome(node, "rome", tiny());
  if (node.rank() == 0) return write_history(rome);
  const Word first = read_again(rome::Versions::of(rome.raw()));
  const Word second = read_again(rome::Versions::of(rome.raw()));
  expect(first <= second, "no going back");
  observe("first", first);
  observe("second", second);
}

/// Store buffering: a writer that has not seen the reader begin was done before it.
inline void write_then_look(Node& node, bool compacts, bool reads_again = false) {
  Rome<Word> rome(node, "rome", tiny());
  const Region<Word> began(node, "began");
  const Region<Word> missed(node, "missed");
  Barrier done(node, "done");
  bool was_first = false;
  if (node.rank() == 0) {
    compacts ? rome.compact(std::array{record_of(1)}) : rome.append(change_of(0));
    was_first = began.local().load() == 0;
  } else {
    node.put(began.on(0), 1);
    const Word writes =
        reads_again ? read_again(rome::Versions::of(rome.raw())) : writes_before(rome.read());
    if (writes == 0) node.put(missed.on(0), 1);
  }
  done.arrive_and_wait();
  expect(!was_first || missed.local().load() == 0, "a read sees a write that has returned");
}

inline void append_then_look(Node& node) { write_then_look(node, false); }

/// Long enough to land in registered memory.
inline void long_read(Node& node) {
  const std::vector<Word> base(513, 7);
  Rome<Word> rome(node, "rome", {.base_capacity = base.size(), .log_capacity = 0, .versions = 2});
  Barrier written(node, "written");
  if (node.rank() == 0) rome.compact(base);
  written.arrive_and_wait();
  if (node.rank() == 1) expect(std::ranges::equal(rome.read().base(), base), "the whole base");
}

}  // namespace farside::testing::rome_races
