// A participant returns while the others still use an object.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <mutex>
#include <thread>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;

JobOptions impatient() { return {.stall_timeout = 100ms}; }

TEST(Desertion, ABarrierNamesTheRankThatNeverArrives) {
  const auto body = [](Node& node) {
    Barrier phase(node, "phase");
    if (node.rank() != 1) phase.arrive_and_wait();
  };
  const std::vector<std::string> errors = errors_of(3, body, impatient());
  for (const std::string& error : {errors[0], errors[2]}) {
    EXPECT_THAT(error, AllOf(HasSubstr("rank 1 has finished"), HasSubstr("desertion_test.cpp"),
                             HasSubstr("arrive_and_wait() of \"phase\"")));
  }
}

TEST(Desertion, ALockNamesTheRankThatLeftWithIt) {
  const auto body = [](Node& node) {
    StrongLock gate(node, "gate");
    Barrier taken(node, "taken");
    if (node.rank() == 1) gate.lock();
    taken.arrive_and_wait();
    if (node.rank() == 0) gate.lock();
  };
  EXPECT_THAT(errors_of(2, body, impatient())[0], HasSubstr("rank 1 held lock \"gate\""));
}

TEST(Desertion, IsNoErrorWhileAnyThreadRuns) {
  const auto body = [](Node& node) {
    StrongLock gate(node, "gate");
    Barrier taken(node, "taken");
    std::unique_lock held(gate, std::defer_lock);
    if (node.rank() == 2) held.lock();
    taken.arrive_and_wait();
    if (node.rank() == 2) std::this_thread::sleep_for(400ms);
    if (node.rank() == 0) held.lock();
  };
  run_nodes(3, body, impatient());
}

TEST(Desertion, LeavesTheProgramsOwnAwaitAlone) {
  const auto body = [](Node& node) {
    const Deadline end = Deadline::clock::now() + 400ms;
    if (node.rank() == 0) node.await([&] { return Deadline::clock::now() >= end; }, {1});
  };
  run_nodes(2, body, impatient());
}

}  // namespace
}  // namespace farside::testing
