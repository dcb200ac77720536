// Each ordering shows all the misbehaviour that it allows, and no other. Then branches and loops.

#include <set>

#include "chain/nic/assembly.hpp"

namespace farside::chain::assembly {
namespace {

using ::testing::ElementsAre;

/// What `observe` gives over many adversarial schedules.
template <class Observe>
std::set<std::uint64_t> outcomes(Assembly& chain, const Observe& observe) {
  std::set<std::uint64_t> seen;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    Nic nic = chain.load(seed);
    seen.insert(observe(nic));
  }
  return seen;
}

std::uint64_t final_b(Nic& nic) {
  finish(nic);
  return word(nic, kB);
}

enum class Ordering : std::uint8_t { kWorkQueue, kCompletion, kDoorbell };

/// Queue 0, with `second` at block 3.
Assembly ordered(Ordering ordering, const Request& first, const Request& second) {
  const bool has_doorbell = ordering == Ordering::kDoorbell;
  Assembly chain;
  chain.queue({signalled(first), ordering == Ordering::kWorkQueue ? Request() : wait(0, 1),
               has_doorbell ? enable(0, 4) : Request(), second},
              has_doorbell ? 3 : 4);
  return chain;
}

TEST(NicOrdering, DataNeedsCompletionOrdering) {
  const auto copied = [](Ordering ordering) {
    Assembly chain = ordered(ordering, put({kOwn, kA}, 1), write({kOwn, kB}, {own(kA)}));
    return outcomes(chain, final_b);
  };
  EXPECT_THAT(copied(Ordering::kWorkQueue), ElementsAre(0, 1));
  EXPECT_THAT(copied(Ordering::kCompletion), ElementsAre(1));
  EXPECT_THAT(copied(Ordering::kDoorbell), ElementsAre(1));
}

Assembly edit_from_1_to_2(Ordering ordering) {
  const std::uint64_t value = Assembly::at(0, 3) + wqe::kDataAt + wqe::kInlineBytesAt;
  return ordered(ordering, write({kOwn, value}, {{kConstants, 8, 1}}), put({kOwn, kB}, 1));
}

TEST(NicOrdering, AnEditNeedsDoorbellOrdering) {
  const auto written = [](Ordering ordering) {
    Assembly chain = edit_from_1_to_2(ordering);
    return outcomes(chain, final_b);
  };
  EXPECT_THAT(written(Ordering::kWorkQueue), ElementsAre(1, 2));
  EXPECT_THAT(written(Ordering::kCompletion), ElementsAre(1, 2));
  EXPECT_THAT(written(Ordering::kDoorbell), ElementsAre(2));
}

TEST(NicOrdering, TheSequentialScheduleMissesEveryEditWithoutADoorbell) {
  for (const Ordering ordering :
       {Ordering::kWorkQueue, Ordering::kCompletion, Ordering::kDoorbell}) {
    Assembly chain = edit_from_1_to_2(ordering);
    Nic nic = chain.load();
    EXPECT_EQ(final_b(nic), ordering == Ordering::kDoorbell ? 2 : 1);
  }
}

TEST(NicOrdering, AnEnableWithoutAWaitIsNoDoorbell) {
  Assembly chain = edit_from_1_to_2(Ordering::kDoorbell);
  chain.image.memory[Assembly::at(0, 1) + wqe::kOpcodeAt] = std::byte{0};
  EXPECT_THAT(outcomes(chain, final_b), ElementsAre(1, 2));
}

TEST(NicOrdering, ReceivesArePrefetchedToo) {
  const auto received = [](std::uint32_t enabled) {
    Assembly chain;
    chain.receive_queue({own(kA)});
    chain.image.queues[0].enabled = enabled;
    chain.queue(
        {signalled(put({kOwn, Assembly::at(0, 0) + wqe::kDataAddressAt}, wqe::reversed(kB))),
         wait(1, 1), enable(0, 1, Opcode::kEnableReceive)});
    return outcomes(chain, [](Nic& nic) {
      nic.deliver(bytes_of({1}));
      return final_b(nic);
    });
  };
  EXPECT_THAT(received(1), ElementsAre(0, 1));
  EXPECT_THAT(received(0), ElementsAre(1));
}

TEST(NicOrdering, ACompletionCoversEarlierRequestsOfItsOwnQueueOnly) {
  Assembly chain;
  chain.queue({add({kOwn, kA}, 1), signalled(Request())});
  chain.queue({add({kOwn, kA}, 10)});
  chain.queue({wait(0, 1), write({kOwn, kB}, {own(kA)})});
  EXPECT_THAT(outcomes(chain, final_b), ElementsAre(1, 11));
}

TEST(NicOrdering, ALongTransferTearsBetweenWordsButNotWithinThem) {
  Assembly chain;
  chain.set(64, UINT64_MAX);
  chain.set(72, UINT64_MAX);
  chain.queue({write({kOwn, 128}, {own(64, 16)})});
  chain.queue({read({kOwn, 128}, {own(kA, 16)})});
  const auto ones = [](Nic& nic) {
    finish(nic);
    return 100 * std::popcount(word(nic, kA)) + std::popcount(word(nic, kB));
  };
  EXPECT_THAT(outcomes(chain, ones), ElementsAre(0, 64, 6400, 6464));
}

TEST(NicOrdering, ASeedGivesOneSchedule) {
  Assembly chain;
  for (const std::uint64_t addend : {1, 10, 100}) {
    chain.queue({add({kOwn, kA}, addend, own(64 + addend * 8))});
  }
  for (const Seed seed : schedules()) {
    Nic first = chain.load(seed);
    Nic second = chain.load(seed);
    finish(first);
    finish(second);
    EXPECT_TRUE(std::ranges::equal(first.memory(), second.memory()));
  }
}

TEST(NicOrdering, AQueueThatNeverWaitsStarvesNoOther) {
  for (const Seed seed : schedules(3)) {
    Assembly chain;
    chain.queue({Request()}, INT32_MAX, 1);
    chain.queue({send({})});
    EXPECT_EQ(chain.load(seed).run(100'000), Status::kSent);
  }
}

/// RedN's `if (x == y) b = 1`: x arrives in the spare bits of a WRITE that is posted as a NOP.
std::set<std::uint64_t> conditional(Ordering ordering, std::uint64_t x, std::uint64_t y) {
  const std::uint64_t guarded = Assembly::at(0, 4);
  const Request arm =
      compare_swap({kOwn, guarded}, wqe::head(Opcode::kNop, 3, y), wqe::head(Opcode::kWrite, 3));
  Assembly chain;
  chain.queue({wait(1, 1), signalled(arm), wait(0, 1), enable(0, 5), put({kOwn, kB}, 1)},
              ordering == Ordering::kDoorbell ? 4 : 5);
  chain.image.memory[guarded + wqe::kOpcodeAt] = std::byte{0};
  std::vector<wqe::Data> spare = backwards(guarded + wqe::kSpareAt, 3);
  std::ranges::copy(backwards(guarded, 3), std::back_inserter(spare));
  chain.receive_queue(spare);
  return outcomes(chain, [&](Nic& nic) {
    nic.deliver(std::span<const std::byte>(bytes_of({x})).first(6));
    return final_b(nic);
  });
}

TEST(NicBranches, ACompareSwapArmsANopIfAll48BitsAreEqual) {
  constexpr std::uint64_t kKey = 0x1234'5678'9abc;
  EXPECT_THAT(conditional(Ordering::kDoorbell, kKey, kKey), ElementsAre(1));
  EXPECT_THAT(conditional(Ordering::kDoorbell, kKey ^ 1, kKey), ElementsAre(0));
  EXPECT_THAT(conditional(Ordering::kDoorbell, kKey ^ (1ULL << 47), kKey), ElementsAre(0));
}

TEST(NicBranches, GoWrongWithCompletionOrdering) {
  EXPECT_THAT(conditional(Ordering::kCompletion, 7, 7), ElementsAre(0, 1));
}

constexpr std::uint64_t kLapCount = kC;

std::uint64_t index_field(std::uint32_t queue, std::uint32_t block) {
  return Assembly::at(queue, block) + wqe::kTargetIndexAt;
}

// In the loops, two recycled queues take turns. Each moves on the indices of the
// other's WAIT and ENABLE, and rings the other's doorbell.

TEST(NicLoops, APlainAddOnABigEndianIndexGoesWrongAfter255) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    constexpr std::uint64_t kLastByte = 1 << 24;
    for (const std::uint32_t self : {0, 1}) {
      const std::uint32_t other = 1 - self;
      chain.queue({add({kOwn, index_field(other, 2)}, kLastByte),
                   signalled(add({kOwn, index_field(other, 3)}, 4 * kLastByte)), wait(self, other),
                   enable(other, 4)},
                  4 * other, 4);
    }
    Nic nic = chain.load(seed);
    EXPECT_EQ(nic.run(), Status::kFaulted);
    // 252 + 4 gave 0, and the carry went the wrong way, into the queue's number.
    EXPECT_EQ(nic.fault().cause, "queue 1, index 251: there is no managed send queue 16777216");
  }
}

/// Keeps indices in little-endian words: each queue adds to its own, and reverses the other's into
/// the other's requests. Indices and counts start at `first`, a multiple of 16.
Assembly endless_loop(std::uint32_t first) {
  const auto count = [](std::uint32_t queue) { return 64 + 16 * std::uint64_t{queue}; };
  const auto limit = [&](std::uint32_t queue) { return count(queue) + 8; };
  Assembly chain;
  for (const std::uint32_t self : {0, 1}) {
    const std::uint32_t other = 1 - self;
    chain.image.completion_queues[self] = first;
    chain.set(count(self), first + 1);
    chain.set(limit(self), first + 16 + 16 * self);
    std::vector<Request> ring = {read({kOwn, count(other)}, backwards(index_field(other, 14), 4)),
                                 read({kOwn, limit(other)}, backwards(index_field(other, 15), 4)),
                                 add({kOwn, count(self)}, 1), add({kOwn, limit(self)}, 16),
                                 signalled(add({kOwn, kLapCount}, 1))};
    ring.resize(12);  // 14 blocks.
    ring.push_back(wait(self, first + 1));
    ring.push_back(enable(other, first + 16));
    chain.queue(ring, 16 * other, 16, first);
  }
  return chain;
}

void expect_laps(std::uint32_t first, std::uint64_t laps, Seed seed) {
  constexpr std::uint64_t kRequestsPerLap = 14;
  Assembly chain = endless_loop(first);
  Nic nic = chain.load(seed, laps * kRequestsPerLap);
  EXPECT_EQ(nic.run(), Status::kFaulted);
  EXPECT_EQ(nic.fault().kind, Fault::Kind::kStepBudget) << nic.fault().cause;
  EXPECT_EQ(word(nic, kLapCount), laps);
  EXPECT_EQ(nic.counters()[Opcode::kEnable], laps);
}

TEST(NicLoops, AReversedCounterCarriesPast255And65535) {
  expect_laps(0, 140'000, {});
  for (const Seed seed : schedules(5)) expect_laps(0, 600, seed);
}

TEST(NicLoops, IndicesAndCountsWrapAt32Bits) {
  for (const Seed seed : schedules()) expect_laps(UINT32_MAX - 31, 100, seed);
}

}  // namespace
}  // namespace farside::chain::assembly
