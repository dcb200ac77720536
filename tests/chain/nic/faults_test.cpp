#include <random>
#include <set>
#include <string>

#include "chain/nic/assembly.hpp"
#include "farside/error.hpp"
#include "support/seeds.hpp"

namespace farside::chain::assembly {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Kind = Fault::Kind;

void expect_fault(Nic& nic, Kind kind, const std::string& cause) {
  ASSERT_EQ(nic.run(), Status::kFaulted) << cause;
  EXPECT_EQ(nic.fault().kind, kind) << cause;
  EXPECT_THAT(nic.fault().cause, HasSubstr(cause));
}

struct BadRequest {
  Request request;
  Kind kind;
  std::string reason;
  std::optional<std::pair<std::size_t, std::uint8_t>> damage{};  ///< A byte and its value.
};

std::vector<BadRequest> bad_requests() {
  constexpr std::uint32_t kHuge = 0x7fff'ffff;
  return {
      {{}, Kind::kInvalidOpcode, "invalid opcode 0x09", {{wqe::kOpcodeAt, 0x09}}},
      {{}, Kind::kInvalidOpcode, "invalid opcode 0xff", {{wqe::kOpcodeAt, 0xff}}},
      {{}, Kind::kMalformed, "a NOP cannot have 0 segments", {{wqe::kSegmentsAt, 0}}},
      {{}, Kind::kMalformed, "a NOP cannot have 64 segments", {{wqe::kSegmentsAt, 64}}},
      {{}, Kind::kMalformed, "a READ cannot have 1 segments", {{wqe::kOpcodeAt, 0x10}}},
      {{}, Kind::kMalformed, "the request has 3 blocks, and only 2", {{wqe::kSegmentsAt, 9}}},
      {put({}, 1), Kind::kMalformed, "13 inline bytes do not fit", {{wqe::kDataAt + 3, 13}}},
      {add({}, 1, own(kB, 4)), Kind::kMalformed, "an atomic's result has 8 bytes, not 4"},
      {wait(4, 0), Kind::kInvalidQueue, "there is no completion queue 4"},
      {enable(2, 1), Kind::kInvalidQueue, "there is no managed send queue 2"},
      {enable(1, 1), Kind::kInvalidQueue, "there is no managed send queue 1"},
      {enable(0, 1), Kind::kInvalidQueue, "there is no managed send queue 0"},
      {enable(1, 1, Opcode::kEnableReceive), Kind::kInvalidQueue, "there is no managed receive"},
      {put({4, 0}, 1), Kind::kInvalidKey, "there is no key 4"},
      {send({{UINT32_MAX, 0, 1}}), Kind::kInvalidKey, "there is no key 4294967295"},
      {put({kNarrow, 9}, 1), Kind::kOutOfRange, "8 bytes at address 9 are outside the 16 bytes"},
      {put({kTable, UINT64_MAX - 3}, 1), Kind::kOutOfRange, "8 bytes at address 184467440737"},
      {read({kTable, 60}, {own(kA)}), Kind::kOutOfRange, "8 bytes at address 60"},
      {read({}, {{kTable, 64, 1}}), Kind::kOutOfRange, "1 bytes at address 64"},
      {read({}, {{kNarrow, 15, 1}, {kNarrow, 16, 1}}), Kind::kOutOfRange, "1 bytes at address 16"},
      {read({}, {own(kA, 1), {kConstants, 0, 1}}), Kind::kReadOnly, "key 3 is read-only"},
      {write({}, {{kTable, 0, kHuge}}), Kind::kOutOfRange, "2147483647 bytes at address 0"},
      {add({kTable, 64}, 1), Kind::kOutOfRange, "8 bytes at address 64"},
      {put({kConstants, 0}, 9), Kind::kReadOnly, "key 3 is read-only"},
      {read({}, {{kConstants, 0, 8}}), Kind::kReadOnly, "key 3 is read-only"},
      {compare_swap({kConstants, 0}, 5, 6), Kind::kReadOnly, "key 3 is read-only"},
      {add({kTable, 8}, 1, {kConstants, 0, 8}), Kind::kReadOnly, "key 3 is read-only"},
      {add({kTable, 4}, 1), Kind::kMisaligned, "an atomic's word, at address 4 of key 2"},
      {send({own(0, 65)}), Kind::kTooLong, "it moves 65 bytes or more, and the limit is 64"},
      {read({}, {own(0, UINT32_MAX), own(0, 9)}), Kind::kTooLong, "it moves 4294967304 bytes"},
  };
}

TEST(NicFaults, ABadRequestStopsItsQueueAfterThoseBeforeIt) {
  for (const BadRequest& bad : bad_requests()) {
    for (const Seed seed : schedules(5)) {
      Assembly chain;
      chain.receive_queue({});
      chain.queue({put({kTable, 0}, 1), bad.request, put({kTable, 8}, 1)});
      if (bad.damage) {
        chain.image.memory[Assembly::at(1, 1) + bad.damage->first] = std::byte{bad.damage->second};
      }
      Nic nic = chain.load(seed);
      expect_fault(nic, bad.kind, "queue 1, index 1: " + bad.reason);
      EXPECT_EQ(nic.fault().queue, 1);
      EXPECT_EQ(nic.fault().index, 1);
      EXPECT_EQ(nic.run(), Status::kFaulted);
      EXPECT_THAT(chain.table, ElementsAre(1, 0, 0, 0, 0, 0, 0, 0)) << bad.reason;
      EXPECT_EQ(chain.constants, Assembly().constants);
    }
  }
}

TEST(NicFaults, BadMessagesAreRefusedAndAResetServesAgain) {
  for (const Seed seed : schedules(5)) {
    Assembly chain;
    chain.receive_queue({own(kA)});
    chain.queue({wait(0, 1), signalled(add({kOwn, kB}, 1)), wait(1, 1), send({own(kA, 16)})});
    Nic nic = chain.load(seed);
    const auto serve_afresh = [&] {
      nic.reset();
      nic.deliver(bytes_of({7}));
      EXPECT_THAT(finish(nic), ElementsAre(bytes_of({7, 1})));
    };
    nic.deliver(Bytes(7));
    expect_fault(nic, Kind::kShortMessage, "the call has 7 bytes, and the chain takes 8");
    serve_afresh();
    nic.deliver(Bytes(9));
    expect_fault(nic, Kind::kOversizedMessage, "the call has 9 bytes");
    serve_afresh();
    nic.deliver(Bytes(8));
    expect_fault(nic, Kind::kNoReceive, "queue 0, index 1: a message waits");
    serve_afresh();
  }
}

TEST(NicFaults, AReceiveMustHoldTheMessageAndKeepToItsKeys) {
  for (const Seed seed : schedules(2)) {
    Assembly small;
    small.receive_queue({own(kA)});
    small.image.call_size = 9;
    Nic nic = small.load(seed);
    nic.deliver(Bytes(9));
    expect_fault(nic, Kind::kOversizedMessage, "the message has 9 bytes, and the RECV takes 8");

    Assembly stray;
    stray.receive_queue({{kConstants, 0, 8}});
    nic = stray.load(seed);
    nic.deliver(Bytes(8));
    expect_fault(nic, Kind::kReadOnly, "queue 0, index 0: key 3 is read-only");
  }
}

TEST(NicFaults, TheStepBudgetIsExactAndEachMessageRenewsIt) {
  for (const Seed seed : schedules(5)) {
    Assembly chain;
    chain.receive_queue({});
    chain.queue({Request(), Request(), Request(), wait(0, 1), Request()});
    Nic enough = chain.load(seed, 3);
    finish(enough);
    enough.deliver({});
    finish(enough);
    EXPECT_EQ(enough.counters().total(), 6);
    Nic short_of_one = chain.load(seed, 2);
    expect_fault(short_of_one, Kind::kStepBudget, "queue 1, index 2: the step budget of 2");
  }
}

TEST(NicFaults, LongTransfersUseUpSlicesAndTheBudget) {
  for (const Seed seed : schedules(5)) {
    Assembly chain;
    const Request copy = read({kOwn, Assembly::at(1, 0)}, {own(Assembly::at(2, 0), 1024)});
    chain.queue({copy, copy, copy});  // 5 steps each
    Nic sliced = chain.load(seed, 11);
    EXPECT_EQ(sliced.run(5), Status::kBusy);
    EXPECT_EQ(sliced.counters().total(), 1);
    finish(sliced);
    Nic short_of_one = chain.load(seed, 10);
    expect_fault(short_of_one, Kind::kStepBudget, "queue 0, index 2");
  }
}

TEST(NicFaults, AnInconsistentImageIsNotLoaded) {
  const std::vector<std::pair<std::string, void (*)(Image&)>> mistakes = {
      {"3 slots", [](Image& image) { image.slots.emplace_back(); }},
      {"one too many", [](Image& image) { image.keys.resize(257); }},
      {"key 1 is outside", [](Image& image) { image.keys[1].offset = UINT64_MAX - 7; }},
      {"names no slot", [](Image& image) { image.keys[2].slot = 2; }},
      {"read-only slot", [](Image& image) { image.keys[3].is_writable = true; }},
      {"power of two", [](Image& image) { image.queues[0].size = 0; }},
      {"start at a block", [](Image& image) { image.queues[0].offset = 8; }},
      {"queue 0 is outside", [](Image& image) { image.queues[0].size = 1U << 31; }},
      {"no completion queue", [](Image& image) { image.completion_queues.clear(); }},
      {"short of its start", [](Image& image) { image.queues[0].first = 2; }},
      {"second receive", [](Image& image) { image.queues.push_back(image.queues[0]); }},
      {"longer than", [](Image& image) { image.max_reply_size = SIZE_MAX; }}};
  for (const auto& [cause, make] : mistakes) {
    Assembly chain;
    chain.receive_queue({});
    make(chain.image);
    EXPECT_THAT([&] { chain.load(); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
  }
  Assembly no_receive_queue;
  EXPECT_THROW(no_receive_queue.load().deliver({}), UsageError);
}

/// Requests that are plausible enough to run for a while and to edit each other, with bytes of
/// noise on top. Pure noise would stop at its first opcode.
Assembly garbage(std::mt19937_64& random) {
  const auto below = [&](std::uint64_t n) { return static_cast<std::uint32_t>(random() % n); };
  const auto place = [&]() -> wqe::Data {
    if (below(8) == 0) return {below(5), below(70), below(12)};
    return own(below(Assembly::at(Assembly::kQueues, 0)), below(20));
  };
  const auto request = [&] {
    const wqe::Data far = place();
    const wqe::Remote word{far.key, far.address & ~std::uint64_t{below(30) == 0 ? 0U : 7U}};
    const std::array choices = {
        Request(),
        put({far.key, far.address}, random()),
        write({far.key, far.address}, {place(), place()}),
        read({far.key, far.address}, {place(), place()}),
        send({place(), place()}),
        add(word, random()),
        compare_swap(word, 0, random()),
        wait(below(4), below(3)),
        enable(1 + below(3), below(2) == 0 ? below(99) : below(UINT32_MAX))};
    const Request& chosen = choices[below(choices.size())];
    return below(2) == 0 ? chosen : signalled(chosen);
  };
  Assembly chain;
  chain.receive_queue({place(), place()});
  for (std::uint32_t queue = 1; queue < Assembly::kQueues; ++queue) {
    std::vector<Request> ring(1U << below(5));
    std::ranges::generate(ring, request);
    chain.queue(ring, below(40), static_cast<std::uint32_t>(ring.size()), -below(20));
  }
  for (std::uint32_t noise = below(4) == 0 ? below(3000) : below(30); noise != 0; --noise) {
    chain.image.memory[below(chain.image.memory.size())] = static_cast<std::byte>(random());
  }
  return chain;
}

TEST(NicFaults, GarbageEndsAndKeepsToItsGrants) {
  constexpr std::uint64_t kBudget = 300;
  constexpr std::uint64_t kGuard = 0x5a5a'5a5a'5a5a'5a5a;
  std::set<Kind> kinds;
  for (std::uint64_t seed = 0; seed < farside::testing::seeds(2000); ++seed) {
    std::mt19937_64 random(seed);
    Assembly chain = garbage(random);
    std::vector<std::uint64_t> guarded(3 * kGrantWords, kGuard);
    auto grants = chain.grants();
    grants[0] = std::as_writable_bytes(std::span(guarded).subspan(kGrantWords, kGrantWords));
    Nic nic(chain.image, grants, {.step_budget = kBudget, .seed = seed % 2 == 0 ? Seed() : seed});
    nic.deliver(Bytes(chain.image.call_size, std::byte{1}));
    Status status = Status::kBusy;
    while (status == Status::kBusy || status == Status::kSent) status = nic.run(1 + seed % 50);
    if (status == Status::kFaulted) kinds.insert(nic.fault().kind);
    ASSERT_LE(nic.counters().total(), kBudget) << seed;
    ASSERT_EQ(chain.constants, Assembly().constants) << seed;
    std::ranges::fill(grants[0], std::byte{0x5a});
    ASSERT_THAT(guarded, ::testing::Each(kGuard)) << seed;
  }
  if (farside::testing::seeds(2000) >= 2000) {
    EXPECT_GE(kinds.size(), 9) << "the garbage has become too tame";
  }
}

}  // namespace
}  // namespace farside::chain::assembly
