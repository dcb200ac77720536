// A fenced request waits in the NIC for a round trip that no counter shows. A scan posts none.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "fabric/verbs/fake/fake.hpp"
#include "farside/objects/range_store.hpp"
#include "farside/objects/rome.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// What `action` posts. Nothing is answered until it is polled for, as on a long wire.
std::string requests_of(const std::function<void()>& action) {
  fake::set_pace(fake::Pace::kLazy);
  fake::start_log();
  action();
  std::string log = fake::take_log();
  fake::set_pace(fake::Pace::kFree);
  return log;
}

/// Rank 0 writes and then waits without posting, while rank 1 reads.
class TripTurns {
 public:
  explicit TripTurns(Node& node) : node_(node), turns_(node, "turns") {}

  void take(const std::function<void()>& write, const std::function<void()>& read) {
    ++turn_;
    if (node_.rank() == 0) {
      write();
      node_.global_fence();
      turns_.local().store(turn_);
      node_.await([&] { return turns_.local().load() == 0; });
      return;
    }
    node_.await([&] { return node_.read(turns_.on(0)) == turn_; });
    read();
    node_.put(turns_.on(0), 0);
  }

 private:
  Node& node_;
  Region<Word> turns_;
  Word turn_ = 0;
};

TEST(VerbsRoundTrips, AScanIsTwoAndAfterACompactionThreeWithNothingFenced) {
  const auto program = [](Node& node) {
    RangeStore store(node, "store", {.bytes_per_partition = 1 << 16, .log_bytes = 256});
    TripTurns turns(node);
    const std::string too_long_to_log(300, 'x');
    // Each round trip is one doorbell, and the departure, which nobody waits for, is another.
    const auto expect_scans = [&](std::size_t entries, std::uint64_t first_trips) {
      const std::string log = requests_of([&] {
        for (int scan = 0; scan < 100; ++scan) {
          const Counters before = node.counters();
          EXPECT_EQ(store.scan("a", "z").size(), entries);
          const Counters cost = node.counters() - before;
          EXPECT_EQ(cost.doorbells, (scan == 0 ? first_trips : 2) + 1);
          EXPECT_TRUE(cost.atomics == 1 && cost.puts == 1);
        }
      });
      EXPECT_THAT(log, ::testing::StartsWith("read+signal atomic+signal read"));
      EXPECT_THAT(log, Not(HasSubstr("fence")));
    };
    turns.take([&] { store.put("a", too_long_to_log); }, [&] { store.get("a"); });
    turns.take([] {}, [&] { expect_scans(1, 2); });
    turns.take([&] { store.put("b", "logged"); }, [&] { expect_scans(2, 2); });
    turns.take([&] { store.put("c", too_long_to_log); }, [&] { expect_scans(3, 3); });
    const auto compact_twice_and_log = [&] {
      for (const char* key : {"d", "e"}) store.put(key, too_long_to_log);
      store.erase("a");
    };
    turns.take(compact_twice_and_log, [&] { expect_scans(4, 3); });
  };
  run_nodes(2, program, {.fabric = "verbs"});
}

TEST(VerbsRoundTrips, AReadOfARomeFencesItsFirstGetAndNothingElse) {
  const auto program = [](Node& node) {
    Rome<Word> rome(node, "rome");
    TripTurns turns(node);
    const auto read = [&] { EXPECT_EQ(rome.read().log().size(), 1U); };
    turns.take([&] { rome.append(7); }, read);
    const auto read_twice = [&] {
      read();
      read();
    };
    const std::string one = "atomic+signal read+fence+signal read+signal write+inline";
    turns.take([] {}, [&] { EXPECT_EQ(requests_of(read_twice), one + " " + one); });
  };
  run_nodes(2, program, {.fabric = "verbs"});
}

}  // namespace
}  // namespace farside::testing
