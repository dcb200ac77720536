// Exact counts, and what the search promises beside them.

#include <gmock/gmock.h>
#include <malloc.h>

#include "farside/error.hpp"
#include "model/executions.hpp"
#include "model/listed_program.hpp"

namespace farside::test {
namespace {

using model::Attempt;
using model::Op;

Step load(model::Location location) { return {.op = Op::kLoad, .reads = {{location}}}; }
Step store(model::Location location, Word value) {
  return {.op = Op::kStore, .writes = {{location, value}}};
}

Listing writers(std::size_t count) { return {{count, {store(0, 1)}}}; }

std::size_t count_complete(explore::Program& program) {
  std::size_t count = 0;
  explore::Search search(program);
  while (const std::optional<explore::Ending> ending = search.next()) {
    if (ending == explore::Ending::kComplete) ++count;
    EXPECT_NE(ending, explore::Ending::kDeadlock);
  }
  return count;
}

std::size_t factorial(std::size_t n) { return n < 2 ? 1 : n * factorial(n - 1); }

TEST(Search, WritersComeInEveryOrder) {
  for (std::size_t count = 1; count <= 7; ++count) {
    ListedProgram program(writers(count));
    EXPECT_EQ(count_complete(program), factorial(count));
  }
}

TEST(Search, EachReaderSeesTheWriteOrNot) {
  constexpr std::size_t kReaders = 10;
  for (std::size_t place = 0; place <= kReaders; ++place) {
    Listing listing{{kReaders + 1, {load(0)}}};
    listing.threads[place] = {store(0, 1)};
    ListedProgram program(listing);
    EXPECT_EQ(count_complete(program), std::size_t{1} << kReaders);
  }
}

/// Each thread takes a ticket, awaits its turn and passes it on, some number of times.
class TicketLock final : public explore::Program {
 public:
  TicketLock(model::ThreadId threads, std::size_t rounds) : threads_(threads), rounds_(rounds) {}

  model::ThreadId restart() override {
    threads_.assign(threads_.size(), {});
    return static_cast<model::ThreadId>(threads_.size());
  }

  const model::Instruction& step(model::ThreadId id, std::span<const Word> yielded) override {
    auto& [phase, round, ticket] = threads_[id];
    if (phase == Phase::kIdle) {
      if (round++ == rounds_) return next_ = {.op = Op::kEnd};
      phase = Phase::kTaking;
      access_ = {kTickets};
      return next_ = {.op = Op::kUpdate,
                      .update = {.operand = 1},
                      .reads = {&access_, 1},
                      .writes = {&access_, 1}};
    }
    if (phase != Phase::kLooking) {
      if (phase == Phase::kTaking) ticket = yielded[0];
      phase = Phase::kLooking;
      access_ = {kTurn};
      return next_ = {.op = Op::kLoad, .attempt = Attempt::kFirst, .reads = {&access_, 1}};
    }
    phase = yielded[0] == ticket ? Phase::kIdle : Phase::kRefused;
    if (phase == Phase::kRefused) return next_ = {.op = Op::kBlock, .argument = 1};
    access_ = {kTurn, ticket + 1};
    return next_ = {.op = Op::kStore, .writes = {&access_, 1}};
  }

 private:
  static constexpr model::Location kTickets = 0;
  static constexpr model::Location kTurn = 1;
  enum class Phase : std::uint8_t { kIdle, kTaking, kLooking, kRefused };
  struct Thread {
    Phase phase = Phase::kIdle;
    std::size_t round = 0;
    Word ticket = 0;
  };

  std::vector<Thread> threads_;
  std::size_t rounds_;
  model::Access access_;
  model::Instruction next_;
};

TEST(Search, ATicketLockHasAnExecutionForEachOrderOfEntry) {
  for (const auto& [threads, rounds] :
       {std::pair{2U, 1U}, {2U, 5U}, {3U, 2U}, {3U, 3U}, {6U, 1U}}) {
    std::size_t orders = factorial(std::size_t{threads} * rounds);
    for (model::ThreadId thread = 0; thread < threads; ++thread) orders /= factorial(rounds);
    TicketLock program(threads, rounds);
    EXPECT_EQ(count_complete(program), orders) << threads << " threads, " << rounds << " rounds";
  }
}

TEST(Search, AWholeWordReadSeesEachOfItsPartsWrittenOrNot) {
  constexpr std::uint32_t kParts = 4;
  for (std::size_t place = 0; place <= kParts; ++place) {
    Listing listing;
    Step whole{.op = Op::kLoad};
    for (std::uint32_t part = 0; part < kParts; ++part) {
      whole.reads.push_back({part, 0, 2 * part, 2, part > 0});
      listing.threads.push_back({{.op = Op::kStore, .writes = {{part, 1, 0, 2}}}});
    }
    listing.threads.insert(listing.threads.begin() + static_cast<std::ptrdiff_t>(place), {whole});
    ListedProgram program(listing);
    EXPECT_EQ(count_complete(program), 1U << kParts);
  }
}

TEST(Search, ReportsAFailureInTheLastOperation) {
  ListedProgram program({{{load(0), {.op = Op::kFail, .only_after_zero = true}}, {store(0, 1)}}});
  explore::Search search(program);
  ASSERT_EQ(search.next(), explore::Ending::kFailed);
  EXPECT_EQ(search.graph().operations().back().op, Op::kFail);
}

TEST(Search, RefusesAProgramThatChangesOnReplay) {
  class Fickle final : public explore::Program {
   public:
    model::ThreadId restart() override { return ++runs_, steps_ = 0, 1; }
    const model::Instruction& step(model::ThreadId, std::span<const Word>) override {
      return next_ = {.op = steps_++ == 0 ? Op::kChoose : Op::kEnd, .argument = 2, .tag = runs_};
    }

   private:
    std::uint32_t runs_ = 0;
    int steps_ = 0;
    model::Instruction next_;
  } program;

  explore::Search search(program);
  ASSERT_EQ(search.next(), explore::Ending::kComplete);
  EXPECT_THROW(search.next(), Error);
}

TEST(Search, MemoryDoesNotGrowWithTheExecutions) {
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  Listing listing = writers(6);
  listing.threads.insert(listing.threads.begin(), 3, {load(0)});
  ListedProgram program(listing);

  const std::size_t before = heap();
  std::size_t most = before;
  std::size_t executions = 0;
  for (explore::Search search(program); const auto ending = search.next();) {
    if (ending == explore::Ending::kComplete && ++executions % 64 == 0)
      most = std::max(most, heap());
  }
  EXPECT_EQ(executions, factorial(6) * 7 * 7 * 7);
  EXPECT_LT(most - before, executions / 2);  // bytes
}

}  // namespace
}  // namespace farside::test
