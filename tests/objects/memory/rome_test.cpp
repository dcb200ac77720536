#include "farside/objects/rome.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "farside/objects/barrier.hpp"
#include "support/jobs.hpp"
#include "support/messages.hpp"

namespace farside::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<Word> count_from(Word first, std::size_t count) {
  std::vector<Word> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

template <class T>
std::vector<T> copy_of(std::span<const T> elements) {
  return {elements.begin(), elements.end()};
}

TEST(Rome, ARemoteReadIsTwoGetsWhateverTheSizeAndALocalOnePostsNothing) {
  run_nodes(2, [](Node& node) {
    Rome<Word> rome(node, "rome", {.base_capacity = 100'000, .log_capacity = 2, .versions = 2});
    Barrier next(node, "next");
    (void)rome.read();  // takes this thread's row
    const auto expect_read = [&](const std::vector<Word>& base, const std::vector<Word>& log) {
      next.arrive_and_wait();
      const Counters before = node.counters();
      const Rome<Word>::Snapshot seen = rome.read();
      const Counters cost = node.counters() - before;
      EXPECT_TRUE(copy_of(seen.base()) == base && copy_of(seen.log()) == log);
      if (node.rank() == 0) {
        EXPECT_EQ(cost.operations(), 0U);
      } else {
        EXPECT_EQ(cost.gets, 2U);
        EXPECT_EQ(cost.atomics, 1U) << "the arrival";
        EXPECT_EQ(cost.puts, 1U) << "the departure";
        EXPECT_EQ(cost.bytes_got, 2 * 24 + sizeof(Word) * (base.size() + log.size()));
        EXPECT_TRUE(node.fabric() != "verbs" || cost.requests == 4) << cost.requests;
      }
      next.arrive_and_wait();
    };
    for (const std::size_t entries : {1U, 1'000U, 100'000U}) {
      const std::vector<Word> base = count_from(entries, entries);
      if (node.rank() == 0) rome.compact(base);
      expect_read(base, {});
      if (node.rank() == 0) rome.append(std::vector<Word>{7, 8});
      expect_read(base, {7, 8});
    }
  });
}

TEST(Rome, WhereSeveralNodesReadEachArrivalIsAnnouncedWithNoMoreWaits) {
  run_nodes(3, [](Node& node) {
    Rome<Word> rome(node, "rome");
    if (node.rank() == 0) return;
    (void)rome.read();
    const Counters before = node.counters(0);
    (void)rome.read();
    const Counters cost = node.counters(0) - before;
    EXPECT_TRUE(cost.gets == 1 && cost.atomics == 1 && cost.puts == 2);
  });
}

TEST(Rome, TwoThreadsThatWriteAtOnceLoseNothing) {
  run_nodes(1, [](Node& node) {
    constexpr std::size_t kTries = 20'000;
    Rome<Word> rome(node, "rome", {.log_capacity = 2 * kTries, .versions = 2});
    std::array<std::size_t, 2> appended = {};
    const auto append_many = [&](Word writer) {
      for (std::size_t tries = 0; tries < kTries; ++tries) {
        try {
          rome.append(writer);
          ++appended[writer];
        } catch (const UsageError& error) {
          ASSERT_THAT(error.what(), HasSubstr("two threads write \"rome\" at once"));
        }
      }
    };
    Thread other = node.spawn([&] { append_many(1); });
    append_many(0);
    other.join();
    const Rome<Word>::Snapshot seen = rome.read();
    std::array<std::size_t, 2> found = {};
    for (const Word writer : seen.log()) ++found.at(writer);
    EXPECT_EQ(found, appended);
  });
}

TEST(Rome, HoldsTypesOfAnySizeOnAnyHostAmongSomeNodes) {
  struct Change {
    double amount;
    int account;
  };
  run_nodes(3, [](Node& node) {
    if (node.rank() == 0) return;
    Rome<char, Change> rome(node, "rome", {.host = 2, .participants = {1, 2}});
    Barrier next(node, "next", {.participants = {1, 2}});
    Rome<char, Change>::Snapshot seen = rome.read();
    EXPECT_TRUE(seen.version() == 0 && seen.base().empty() && seen.log().empty());
    next.arrive_and_wait();
    if (node.rank() == rome.host()) {
      rome.compact(std::string_view("odd"));
      rome.append({2.5, 7});
    }
    next.arrive_and_wait();
    rome.read(seen);
    EXPECT_EQ(seen.version(), 1U);
    EXPECT_THAT(copy_of(seen.base()), ElementsAre('o', 'd', 'd'));
    ASSERT_EQ(seen.log().size(), 1U);
    EXPECT_TRUE(seen.log()[0].amount == 2.5 && seen.log()[0].account == 7);
  });
}

/// The base holds the latest few numbers before the log's first, so a snapshot is a run of numbers.
void count_up(Rome<Word>& rome, Word last) {
  for (Word number = 1; number <= last; ++number) {
    if (rome.try_append(number)) continue;
    const Word size = 1 + number % 40;
    rome.compact(count_from(number + 1 - std::min(size, number), std::min(size, number)));
  }
}

void follow_count(Rome<Word>& rome, Word last) {
  Rome<Word>::Snapshot seen;
  for (Word newest = 0; newest != last;) {
    rome.read(seen);
    std::vector<Word> all = copy_of(seen.base());
    all.insert(all.end(), seen.log().begin(), seen.log().end());
    if (all.empty()) continue;
    ASSERT_EQ(all, count_from(all.front(), all.size()));
    ASSERT_GE(all.back(), newest);
    ASSERT_EQ(all.back() / 6, seen.version());
    newest = all.back();
  }
}

TEST(Rome, ReadersSeeSnapshotsInOrderWhileTheHostAppendsAndCompacts) {
  const auto last = static_cast<Word>(scaled(300'000));
  run_nodes(2, [last](Node& node) {
    // One for each of three readers, and two more, so that no compaction is refused.
    Rome<Word> rome(node, "rome", {.base_capacity = 40, .log_capacity = 5, .versions = 5});
    Barrier(node, "start").arrive_and_wait();
    const Thread reader = node.spawn([&] { follow_count(rome, last); });
    node.rank() == 0 ? count_up(rome, last) : follow_count(rome, last);
  });
}

TEST(Rome, AStalledReaderKeepsItsStateAndPinsOneVersion) {
  for (const Rank reader : {0, 1}) {
    run_nodes(2, [reader](Node& node) {
      RawRome rome(node, "rome", {.base_capacity = 99, .log_capacity = 20, .versions = 3});
      Barrier next(node, "next");
      const auto as_host = [&](const std::function<void()>& step) {
        next.arrive_and_wait();
        if (node.rank() == 0) step();
        next.arrive_and_wait();
      };
      as_host([&] {
        rome.compact(message_of(1, 99));
        EXPECT_TRUE(rome.try_append(message_of(2, 11), true));
      });
      std::optional<RomePin> pin;
      if (node.rank() == reader) pin = rome.pin();
      as_host([&] {
        for (std::size_t round = 3; round < 100; ++round) {
          EXPECT_TRUE(rome.try_append(message_of(round, 9), true));
          rome.compact(message_of(round, round));
        }
        for (Word version = 0; version <= rome.version(); ++version) {
          EXPECT_EQ(rome.is_in_use(version), version == 1 || version == rome.version());
        }
      });
      if (pin) {
        std::vector<std::byte> base(pin->base_size());
        std::vector<std::byte> log(pin->log_size());
        pin->read_base(0, std::span(base).first(13));
        pin->read_base(13, std::span(base).subspan(13));
        pin->read_log(0, log);
        EXPECT_TRUE(base == message_of(1, 99) && log == message_of(2, 11));
        EXPECT_TRUE(pin->version() == 1 && pin->marks() == 1);
        pin.reset();
      }
      as_host([&] { EXPECT_FALSE(rome.is_in_use(1)); });
    });
  }
}

TEST(Rome, AnyThreadMayReleaseAPinAndRowsNeverRunOut) {
  const auto body = [](Node& node) {
    RawRome rome(node, "rome", {.versions = 2});
    Barrier next(node, "next");
    std::optional<RomePin> last;
    for (int round = 0; node.rank() == 1 && round < 10; ++round) {
      RomePin pin = rome.pin();
      node.spawn([&] { pin.release(); }).join();
      node.spawn([&] { last = rome.pin(); }).join();
    }
    next.arrive_and_wait();
    if (node.rank() == 0) rome.compact({});
    EXPECT_TRUE(node.rank() != 0 || rome.is_in_use(0));
    next.arrive_and_wait();
    last.reset();
    next.arrive_and_wait();
    EXPECT_TRUE(node.rank() != 0 || !rome.is_in_use(0));
  };
  for (const Rank size : {2, 3}) run_nodes(size, body, {.max_threads = 2});
}

TEST(Rome, WhenFullItSaysSoAndLosesNothing) {
  run_nodes(1, [](Node& node) {
    Rome<int> rome(node, "rome", {.base_capacity = 2, .log_capacity = 2, .versions = 2});
    RomePin pin = rome.raw().pin();
    rome.compact(std::array{1, 2});
    rome.append(3);
    const std::array three = {4, 5, 6};
    EXPECT_THAT(thrown<RomeFullError>([&] { rome.append(std::span(three).first(2)); }),
                HasSubstr("room for 4 of its 8 bytes, and not for 8; compact it"));
    EXPECT_THAT(thrown<UsageError>([&] { rome.compact(three); }), HasSubstr("base_capacity"));
    EXPECT_FALSE(rome.raw().can_compact());
    EXPECT_THAT(thrown<RomeFullError>([&] { rome.compact({}); }), HasSubstr("every spare version"));
    const Rome<int>::Snapshot seen = rome.read();
    EXPECT_THAT(copy_of(seen.base()), ElementsAre(1, 2));
    EXPECT_THAT(copy_of(seen.log()), ElementsAre(3));

    pin = rome.raw().pin();  // which releases the old one
    EXPECT_TRUE(rome.raw().can_compact());
    rome.compact({});
    EXPECT_EQ(rome.raw().log_room(), 2 * sizeof(int));
    EXPECT_EQ(pin.local_base().as<int>()[1].load(), 2);
    EXPECT_EQ(pin.local_log().as<int>()[0].load(), 3);
  });
}

TEST(Rome, AFailedHostIsAnErrorThatItsPinsDoNotRepeat) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    RawRome rome(node, "rome");
    const Region<Word> word(node, "word");
    if (node.rank() == 0) return node.await([] { return false; });
    RomePin pin = rome.pin();
    node.evict(0);
    EXPECT_THROW((void)rome.pin(), PeerError);
    pin.release();
    EXPECT_EQ(node.read(word.on(1)), 0U);
  });
  EXPECT_EQ(errors[1], "");
}

TEST(Rome, RefusesBadCalls) {
  run_nodes(2, [](Node& node) {
    RawRome rome(node, "rome");
    if (node.rank() == 0) return;
    std::array<std::byte, 1> byte{};
    EXPECT_THAT(thrown<UsageError>([&] { rome.append(byte); }), HasSubstr("only its host, rank 0"));
    EXPECT_THROW(rome.compact(byte), UsageError);
    RomePin pin = rome.pin();
    EXPECT_THROW(pin.read_base(0, byte), RangeError);
    EXPECT_THROW(pin.read_log(~std::size_t{0}, byte), RangeError);
    EXPECT_THROW((void)pin.local_log(), UsageError);
    pin.release();
    pin.release();
    EXPECT_THAT(thrown<UsageError>([&] { pin.read_log(0, {}); }), HasSubstr("was released"));
  });
}

TEST(Rome, RefusesBadOptions) {
  run_nodes(1, [](Node& node) {
    const auto error_of = [&](const char* name, const RomeOptions& options) {
      return thrown<UsageError>([&] { const Rome<Word> rome(node, name, options); });
    };
    EXPECT_THAT(error_of("a", {.host = 1}), HasSubstr("takes no part"));
    EXPECT_THAT(error_of("b", {.versions = 1}), HasSubstr("from 2 to 256"));
    EXPECT_THAT(error_of("c", {.versions = 257}), HasSubstr("from 2 to 256"));
    EXPECT_THAT(error_of("d", {.base_capacity = std::size_t{1} << 61}), HasSubstr("too much"));
    EXPECT_THAT(error_of("e", {.log_capacity = std::size_t{1} << 27}), HasSubstr("too much"));
  });
  const auto disagree = [](Node& node) {
    if (node.rank() == 0) const Rome<int> rome(node, "rome");
    if (node.rank() == 1) const Rome<float> rome(node, "rome");
  };
  EXPECT_THAT(errors_of(2, disagree), ::testing::Contains(HasSubstr("Rome<float")));
}

TEST(Rome, APinThatOutlivesItsObjectRefusesReadsAndEndsQuietly) {
  std::array<std::optional<RomePin>, 2> pins;  // they outlive the job too
  run_nodes(2, [&](Node& node) {
    RomePin pin = RawRome(node, "rome").pin();
    const auto is_refusal = HasSubstr("object of this RomePin was destroyed");
    EXPECT_THAT(thrown<UsageError>([&] { pin.read_base(0, {}); }), is_refusal);
    EXPECT_THAT(thrown<UsageError>([&] { pin.read_log(0, {}); }), is_refusal);
    EXPECT_THAT(thrown<UsageError>([&] { (void)pin.remote_base(); }), is_refusal);
    EXPECT_THAT(thrown<UsageError>([&] { (void)pin.local_log(); }), is_refusal);
    pin.release();

    RawRome other(node, "other");
    pin = other.pin();
    EXPECT_NO_THROW(pin.read_base(0, {}));
    pins.at(static_cast<std::size_t>(node.rank())) = std::move(pin);
  });
}

TEST(Rome, ASnapshotOutlivesItsObjectAndIsEmptyOnceMovedFrom) {
  std::array<Rome<int>::Snapshot, 2> snapshots;
  run_nodes(1, [&](Node& node) {
    Rome<int> rome(node, "rome");
    rome.compact(std::array{1, 2});
    rome.append(3);
    rome.read(snapshots[0]);
  });
  std::shift_right(snapshots.begin(), snapshots.end(), 1);  // moves from the first
  EXPECT_TRUE(snapshots[0].base().empty() && snapshots[0].log().empty());
  EXPECT_THAT(copy_of(snapshots[1].base()), ElementsAre(1, 2));
  EXPECT_THAT(copy_of(snapshots[1].log()), ElementsAre(3));
}

}  // namespace
}  // namespace farside::testing
