#include <set>

#include "check/instrumentation.hpp"
#include "objects/memory/checked/rome_races.hpp"
#include "objects/memory/rome/versions.hpp"
#include "objects/sync/checked/checking.hpp"

namespace farside::testing::rome_races {
namespace {

/// Every state can be seen, and only a reader in the first version holds up the reuse of its slot.
Outcomes every_state() {
  Outcomes outcomes;
  for (Word writes = 0; writes <= 4; ++writes) outcomes.insert({{"writes", writes}, {"reused", 1}});
  for (Word writes = 0; writes <= 1; ++writes) outcomes.insert({{"writes", writes}, {"reused", 0}});
  return outcomes;
}

/// Leaves one kind of call out of the shipped protocol.
checker::FenceMutation without(checker::Ordering omitted) {
  return checker::FenceMutation([omitted](checker::Ordering call, Where where) {
    return call == omitted && std::string_view(where.file_name()).find("objects/memory/rome/") !=
                                  std::string_view::npos;
  });
}

TEST(CheckedRome, ARemoteReadIsASnapshot) { EXPECT_EQ(verify(2, remote_reader), every_state()); }

TEST(CheckedRome, ALocalReadIsASnapshot) {
  Outcomes expected = every_state();
  // A reader that finds another slot current has pinned the old slot for a moment.
  expected.insert({{"writes", 3}, {"reused", 0}});
  EXPECT_EQ(verify(1, local_reader), expected);
}

TEST(CheckedRome, ALongReadIsASnapshot) { verify(2, long_read); }

TEST(CheckedRome, AWriteHasTakenEffectWhenItReturns) {
  for (const bool reads_again : {false, true}) {
    verify(2, [=](Node& node) { write_then_look(node, false, reads_again); });
    verify(2, [=](Node& node) { write_then_look(node, true, reads_again); });
  }
}

TEST(CheckedRome, AThreadThatReadsAgainSeesAnyLaterSnapshot) {
  std::set<std::pair<Word, Word>> pairs;
  for (const auto& outcome : verify(2, returning_reader)) {
    pairs.emplace(outcome.at("first"), outcome.at("second"));
  }
  EXPECT_EQ(pairs.size(), 15U) << "each ordered pair of the five states";
}

TEST(CheckedRome, LocalAndRemoteReadersAgreeOnWhenACompactionHappened) {
  for (const Rank first : {0, 1}) {
    verify(2, [first](Node& node) {
      Rome<Word> rome(node, "rome", tiny());
      const Region<Word> told(node, "told");
      const auto read_in_turn = [&] {
        if (node.rank() == first) {
          node.put(told.on(1 - first), 1 + writes_before(rome.read()));
          return;
        }
        node.await([&] { return told.local().load() != 0; });
        expect(1 + writes_before(rome.read()) >= told.local().load(), "no going back");
      };
      const Thread reader = node.spawn(read_in_turn);
      if (node.rank() == 0) rome.compact(std::array{record_of(1)});
    });
  }
}

TEST(CheckedRome, TwoReadersLeaveEveryVersionFree) {
  verify(3, [](Node& node) {
    Rome<Word> rome(node, "rome", tiny());
    Barrier done(node, "done");
    if (node.rank() == 0) rome.compact(std::array{record_of(1)});
    if (node.rank() != 0) writes_before(rome.read());
    done.arrive_and_wait();
    if (node.rank() != 0) return;
    expect(!rome.raw().is_in_use(0));
    rome.compact({});
    rome.compact({});
  });
}

TEST(CheckedRome, AStalledReaderHoldsUpOneVersionOnly) {
  verify(2, [](Node& node) {
    Rome<Word> rome(node, "rome", tiny(3));
    if (node.rank() == 1) writes_before(rome.read());
    for (Word version = 1; node.rank() == 0 && version <= 4; ++version) {
      rome.compact(std::array{record_of(version)});
    }
  });
}

TEST(CheckedRome, OfTwoWritesThatOverlapOneIsRefusedAndChangesNothing) {
  const Outcomes outcomes = verify(1, [](Node& node) {
    Rome<Word> rome(node, "rome", tiny());
    const auto write = [](const char* name, const std::function<void()>& call) {
      try {
        call();
      } catch (const UsageError&) {
        observe(name, 1);
      }
    };
    Thread other = node.spawn([&] { write("no append", [&] { rome.append(change_of(0)); }); });
    write("no compaction", [&] { rome.compact({}); });
    other.join();
    const Rome<Word>::Snapshot seen = rome.read();
    observe("writes", 2 * seen.version() + seen.log().size());
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"writes", 2}},
                                {{"writes", 3}},
                                {{"writes", 2}, {"no append", 1}},
                                {{"writes", 1}, {"no compaction", 1}}}));
}

TEST(CheckedRome, APinThatAnotherThreadReleasesKeepsItsVersionUntilThen) {
  verify(3, [](Node& node) {
    Rome<Word> rome(node, "rome", tiny());
    if (node.rank() == 0) return write_history(rome);
    if (node.rank() == 2) return;
    RomePin pin = rome.raw().pin();
    const RemoteSpan<Word> log = pin.remote_log().as<Word>();
    const Thread other = node.spawn([&] {
      expect(log.empty() || node.read(log[0]) == change_of(pin.version()), "its own log");
      pin.release();
    });
  });
}

TEST(CheckedRome, AppendsShorterThanAWordDoNotTear) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    Rome<char> rome(node, "rome", {.base_capacity = 1, .log_capacity = 5, .versions = 2});
    if (node.rank() == 0) {
      rome.append(std::string_view("abc"));
      return rome.append(std::string_view("de"));
    }
    const Rome<char>::Snapshot seen = rome.read();
    expect(std::string_view("abcde").starts_with({seen.log().data(), seen.log().size()}));
    observe("size", seen.log().size());
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"size", 0}}, {{"size", 3}}, {{"size", 5}}}));
}

/// The shipped writer appends, and a reader of our own fetches the active word and the log.
void fetch_header_and_log(Node& node, bool in_one_read) {
  const Object object(node, "rome", "Rome");
  rome::Versions versions(object, {.base_capacity = 0, .log_capacity = 8, .versions = 2},
                          Where::current());
  const std::array change = {change_of(0)};
  if (node.rank() == 0) return expect(versions.try_append(std::as_bytes(std::span(change)), false));

  const Remote<Word> active = versions.remote_headers()[0].member(&rome::SlotHeader::active);
  const Remote<Word> log = versions.remote(0, 0, sizeof(Word)).as<Word>()[0];
  std::vector<Word> words((log.pack() - active.pack()) / sizeof(Word) + 1);
  if (in_one_read) {
    node.read(std::span(words), RemoteSpan(active, words.size()));
  } else {
    words.front() = node.read(active);
    words.back() = node.read(log);
  }
  expect(words.front() == 0 || words.back() == change[0], "the log is as long as was said");
}

TEST(RomeMutants, MergingTheTwoReadsIsCaught) {
  verify(2, [](Node& node) { fetch_header_and_log(node, false); });
  refute(2, [](Node& node) { fetch_header_and_log(node, true); });
}

TEST(RomeMutants, NotWaitingForTheFirstReadIsCaught) {
  const checker::FenceMutation mutation = without(checker::Ordering::kWait);
  refute(2, remote_reader);
  refute(2, returning_reader);
}

/// Two compactions bring the ingress word back to the slot that the reader knows.
Body return_to_the_same_slot(int version_bits, bool during_the_read) {
  return [=](Node& node) {
    const Object object(node, "rome", "Rome");
    rome::Versions versions(object, {.base_capacity = 8, .log_capacity = 8, .versions = 2},
                            Where::current(), version_bits);
    Barrier written(node, "written");
    if (node.rank() == 0) {
      const std::array words = {change_of(0), record_of(1), record_of(2)};
      const auto word = [&](std::size_t i) { return std::as_bytes(std::span(&words[i], 1)); };
      expect(versions.try_append(word(0), false) && versions.try_compact(word(1)));
      versions.try_compact(word(2));
    }
    if (!during_the_read) written.arrive_and_wait();
    if (node.rank() == 1) read_again(versions);
  };
}

TEST(RomeMutants, TrustingAnEarlyHeaderWithoutTheIngressVersionIsCaught) {
  verify(2, return_to_the_same_slot(2, true));
  refute(2, return_to_the_same_slot(0, true));
}

TEST(CheckedRome, AVersionThatWrapsMisleadsOnlyAReadThatItRaces) {
  verify(2, return_to_the_same_slot(1, false));
  refute(2, return_to_the_same_slot(1, true));
}

TEST(RomeMutants, ReusingAVersionThatAReaderLeftTooEarlyIsCaught) {
  const auto race = [](bool leaves_early) {
    return [leaves_early](Node& node) {
      Rome<Word> rome(node, "rome", tiny());
      if (node.rank() == 0) return write_history(rome);
      RomePin pin = rome.raw().pin();
      const RemoteSpan<Word> log = pin.remote_log().as<Word>();
      if (leaves_early) pin.release();
      expect(log.empty() || node.read(log[0]) == change_of(pin.version()), "its own log");
    };
  };
  verify(2, race(false));
  refute(2, race(true));
}

TEST(RomeMutants, ReusingASlotBeforeTheCompactionIsVisibleIsCaught) {
  const checker::FenceMutation mutation = without(checker::Ordering::kGlobalFence);
  refute(1, local_reader);
}

}  // namespace
}  // namespace farside::testing::rome_races
