// How each kind of operation is described, on executions that are built by hand.

#include <gmock/gmock.h>

#include "report/counterexample.hpp"

namespace farside::report {
namespace {

using model::Access;
using model::Op;
using model::ThreadId;
using model::Update;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr model::Location kMutex = 0;
constexpr model::Location kNextId = 1;
constexpr Update kLock{Update::Kind::kCompareSwap, 1, 0};
constexpr Update kUnlock{Update::Kind::kExchange, 0};

/// Two threads of one rank. Each read sees the latest write, and the nth operation is at line n.
class Operations : public ::testing::Test {
 protected:
  Operations() {
    graph_.reset(2);
    trace_.threads = {{"rank 0", 0}, {"thread 1 of rank 0", 0}};
    trace_.locations = {{"m", 0}, {"next_id", 0}};
  }

  Trace::Operation& add(ThreadId thread, const char* function,
                        const model::Instruction& instruction, model::EventId choice = 0) {
    const model::Operation operation =
        graph_.operation(graph_.add_instruction(thread, instruction));
    for (model::EventId id = operation.first; id < operation.end(); ++id) {
      const model::Location location = graph_.event(id).location;
      graph_.place(id, operation.op == Op::kChoose ? choice : graph_.last_write(location));
    }
    const std::string line = "src/a.cpp:" + std::to_string(graph_.operations().size());
    return trace_.operations.emplace_back(Trace::Operation{function, {line}});
  }

  Trace::Operation& update(ThreadId thread, const char* function, model::Location location,
                           Update change) {
    const Access word{location};
    return add(thread, function,
               {.op = Op::kUpdate, .update = change, .reads = {&word, 1}, .writes = {&word, 1}});
  }

  Trace::Operation& choose(const char* function, model::EventId choice) {
    return add(0, function, {.op = Op::kChoose, .argument = 2}, choice);
  }

  Violation explained(Violation violation) const {
    explain(graph_, trace_, violation);
    return violation;
  }

  Violation fail(ThreadId thread) {
    add(thread, "fail", {.op = Op::kFail});
    return explained({.message = "src/a.cpp:99: no"});
  }

 private:
  model::Graph graph_;
  Trace trace_;
};

TEST_F(Operations, AMutexAndOrdinaryMemory) {
  const Access stored{kNextId, 5};
  const Access loaded{kNextId};
  update(0, "lock", kMutex, kLock);
  add(0, "store", {.op = Op::kStore, .writes = {&stored, 1}});
  update(1, "try_lock", kMutex, kLock);
  update(0, "unlock", kMutex, kUnlock);
  update(1, "lock", kMutex, kLock);
  add(1, "load", {.op = Op::kLoad, .reads = {&loaded, 1}});
  update(1, "exchange", kNextId, {Update::Kind::kExchange, 6});
  const Violation violation = fail(1);
  EXPECT_THAT(
      violation.steps,
      ElementsAre("rank 0 locks m (a.cpp:1)", "rank 0 stores next_id = 5 (a.cpp:2)",
                  "thread 1 of rank 0 fails to lock m (a.cpp:3): rank 0 holds it",
                  "rank 0 unlocks m (a.cpp:4)", "thread 1 of rank 0 locks m (a.cpp:5)",
                  "thread 1 of rank 0 loads next_id = 5 (a.cpp:6)",
                  "thread 1 of rank 0's exchange changes next_id from 5 to 6 on the CPU (a.cpp:7)",
                  "thread 1 of rank 0 fails: a.cpp:99: no"));
  EXPECT_THAT(violation.picture, HasSubstr("unlocks m"));
}

TEST_F(Operations, AWaitForAMutexNamesItsHolder) {
  update(0, "lock", kMutex, kLock);
  update(1, "lock", kMutex, kLock).in_await = true;
  add(1, "await", {.op = Op::kBlock, .argument = 1});
  EXPECT_THAT(explained({.kind = Violation::Kind::kDeadlock, .message = "deadlock"}).steps,
              ElementsAre("rank 0 locks m (a.cpp:1)",
                          "thread 1 of rank 0 waits for m (a.cpp:2): rank 0 holds it", "deadlock"));
}

TEST_F(Operations, TimeAndChoices) {
  add(0, "clock", {.op = Op::kWait});
  choose("time", 1);
  add(0, "sleep", {.op = Op::kWait});
  choose("time", 0);
  choose("timeout", 0);
  choose("wakeup", 1);
  choose("test", 1);
  EXPECT_THAT(
      fail(0).steps,
      ElementsAre("rank 0 reads the clock (a.cpp:1)",
                  "rank 0 finds that not enough time has passed (a.cpp:2)",
                  "rank 0 sleeps (a.cpp:3)", "rank 0 finds that enough time has passed (a.cpp:4)",
                  "rank 0 times out (a.cpp:5)", "rank 0 wakes up spuriously (a.cpp:6)",
                  "rank 0 finds that its work is not done yet (a.cpp:7)",
                  "rank 0 fails: a.cpp:99: no"));
}

TEST_F(Operations, OrdinaryChoicesAndTheLibrarysOwnWorkGetNoStep) {
  choose("timeout", 1);
  choose("wakeup", 0);
  choose("notify", 1);
  choose("test", 0);
  choose("wait", 1);
  choose("timeout", 0).line.in_library = true;
  update(0, "lock", kMutex, kLock).line.in_library = true;
  EXPECT_THAT(fail(0).steps, ElementsAre("rank 0 fails: a.cpp:99: no"));
}

}  // namespace
}  // namespace farside::report
