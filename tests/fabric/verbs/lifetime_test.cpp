// Whole nodes on the fake device, with operations that outlast what they were posted for.

#include <gmock/gmock.h>

#include <latch>
#include <thread>

#include "fabric/verbs/fake/fake.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

// ydb-platform/nbs#5729
TEST(VerbsLifetime, AGetThatTimedOutWritesNoReusedMemory) {
  const auto program = [](Node& node) {
    const Region<Word> word(node, "word");
    word.local().store(7);
    fake::set_pace(fake::Pace::kStalled);
    Work late;
    {
      const Buffer<Word> abandoned(node);
      late = node.get(abandoned.local(), word.on(0));
      EXPECT_FALSE(node.wait_until(Deadline::clock::now() + 5ms, late));
    }
    std::vector<Buffer<Word>> fresh;
    fresh.reserve(16);
    while (fresh.size() < 16) fresh.emplace_back(node);
    fake::set_pace(fake::Pace::kFree);
    node.wait(late);
    node.global_fence();
    while (fresh.size() < 32) fresh.emplace_back(node);
    for (const Buffer<Word>& buffer : fresh) EXPECT_EQ(buffer.local().load(), 0U);
  };
  run_nodes(1, program, {.fabric = "verbs"});
}

// openucx/ucx#1050
TEST(VerbsLifetime, AFinishedNodeStillConnectsAndServesAGet) {
  std::latch finishing(1);
  const auto program = [&](Node& node) {
    const Region<Word> word(node, "word");
    if (node.rank() == 1) {
      word.local().store(7);
      finishing.count_down();
      return;
    }
    finishing.wait();
    std::this_thread::sleep_for(50ms);
    EXPECT_EQ(node.read(word.on(1)), 7U);
  };
  run_nodes(2, program, {.fabric = "verbs"});
}

TEST(VerbsLifetime, FreeingMemoryDoesNotHideALostPutFromAFence) {
  const auto program = [](Node& node) {
    const Region<Word> word(node, "word");
    fake::set_pace(fake::Pace::kStalled);
    node.put(word.on(0), 1);
    fake::fail_busy_queue_pairs(IBV_WC_RETRY_EXC_ERR);
    { const Buffer<Word> freed(node); }  // the node now flushes on its own account
    node.memory_fence();
    EXPECT_THROW(node.global_fence(), PeerError);
  };
  run_nodes(1, program, {.fabric = "verbs"});
}

}  // namespace
}  // namespace farside::testing
