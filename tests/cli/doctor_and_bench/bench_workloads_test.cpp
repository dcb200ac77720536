// A benchmark must fail when the side under it does not do the work.

#include "cli/bench/workloads.hpp"

#include <gmock/gmock.h>

#include "support/jobs.hpp"

namespace farside::cli::bench {
namespace {

/// Node 0 of a job whose memory is one word, which stops changing after `writes` writes.
struct LossySide {
  static int rank() { return 0; }
  static int size() { return 2; }
  static Slot at(int /*rank*/, Slot slot) { return slot; }
  static void fence(int /*rank*/) {}
  static void barrier() {}
  static void lock() {}
  static void unlock() {}

  [[nodiscard]] Word load(Slot slot) const { return slot == kData ? word : 0; }
  [[nodiscard]] Word get(Slot slot) const { return load(slot); }
  [[nodiscard]] Word get_guarded() const { return word; }
  void put_guarded(Word value) { put(kData, value); }
  void put(Slot slot, Word value) {
    if (slot != kData || writes == 0) return;
    --writes;
    word = value;
  }
  Word fetch_add(Slot slot, Word n) {
    const Word old = word;
    put(slot, old + n);
    return old;
  }

  Word writes = 0;
  volatile Word word = 0;
};

std::string error_of(Result (*workload)(LossySide&, Budget), Word writes) {
  LossySide side{.writes = writes};
  return testing::thrown<std::runtime_error>([&] { workload(side, Budget(1)); });
}

using ::testing::HasSubstr;

TEST(BenchWorkloads, NoticeLostWrites) {
  EXPECT_THAT(error_of(time_put, 2), HasSubstr("the last put did not land"));
  EXPECT_THAT(error_of(time_get, 0), HasSubstr("a get returned a wrong value"));
  EXPECT_THAT(error_of(time_fetch_add, 2), HasSubstr("a fetch-add was lost"));
  EXPECT_THAT(error_of(time_lock, 2), HasSubstr("an increment under the lock was lost"));
  EXPECT_THAT(error_of(time_barrier, 2), HasSubstr("left the barrier"));
}

TEST(BenchWorkloads, AcceptASideThatLosesNothing) {
  for (const auto workload : {time_put<LossySide>, time_get<LossySide>, time_fetch_add<LossySide>,
                              time_lock<LossySide>}) {
    EXPECT_EQ(error_of(workload, ~Word{0}), "nothing was thrown");
  }
}

}  // namespace
}  // namespace farside::cli::bench
