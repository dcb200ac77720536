// The writer dies, and gets go on.

#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include "chain/offload/layout.hpp"
#include "chain/offload/table_oracle.hpp"
#include "support/command.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using chain::HashTable;
using chain::SharedMemory;

class ChainRestart : public ::testing::Test {
 protected:
  SharedMemory shared_ =
      SharedMemory::create("oracle." + std::to_string(getpid()), sizeof(TableOracle));
  TableOracle& oracle_ = *new (shared_.bytes().data()) TableOracle;
};

TEST_F(ChainRestart, NoGetFailsWhileTheApplicationIsKilledAndRestarted) {
  Subprocess job({FARSIDE_COMMAND, "run", "-n", "3", "--", FARSIDE_TEST_PROGRAMS "/deployment",
                  shared_.name()});
  ASSERT_EQ(job.await_lines(1).front(), "serving");

  std::mt19937_64 random(1);
  for (Word life = 0; life < seeds(40); ++life) {
    const Word writes = oracle_.writes;
    Subprocess application(
        {FARSIDE_TEST_PROGRAMS "/deployment", shared_.name(), std::to_string(life)});
    if (life % 4 != 3) {  // the others may die as they attach
      ASSERT_TRUE(comes_true([&] { return oracle_.writes > writes + TableOracle::kKeys; }));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    ASSERT_EQ(kill(application.pid(), SIGKILL), 0);
    const Outcome death = application.finish();
    ASSERT_EQ(death.status, 128 + SIGKILL) << death;

    // With no application alive, each client gets every key.
    for (const auto& gets : oracle_.gets) {
      const Word goal = gets + TableOracle::kKeys + 1;
      ASSERT_TRUE(comes_true([&] { return gets >= goal || process_state(job.pid()) == 'X'; }));
      ASSERT_GE(gets, goal) << job.finish();
    }
  }
  oracle_.is_over = true;
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
}

constexpr chain::TableOptions kTight = TableOracle::options(64);

/// What a chain and then a new writer make of the memory that a dead writer left.
void expect_recovery(const chain::Lookup& lookup, std::vector<std::byte> memory,
                     const TableOracle& oracle) {
  chain::Runner runner(lookup.program(), {{"table", std::span(memory)}});
  const auto get = [&](const std::string& key) { return lookup.get(runner, key); };
  std::vector<std::optional<std::string>> left;
  for (Word key = 0; key < TableOracle::kKeys; ++key) {
    ASSERT_TRUE(
        oracle.accepts(key, [&](const auto& text) { return left.emplace_back(get(text)); }));
  }

  // One key goes round the log, which must leave the others as they were.
  HashTable table(memory, kTight);
  ASSERT_EQ(chain::word_of(memory, chain::offload::kEpochAt / 8),
            chain::word_of(memory, chain::offload::kTailAt / 8) / kTight.grace);
  for (int write = 0; write < 60; ++write) table.set("", std::string(TableOracle::kMaxValue, 'x'));
  for (Word key = 1; key < TableOracle::kKeys; ++key) {
    ASSERT_EQ(table.get(TableOracle::key_of(key)), left[key]);
  }
  for (Word key = 0; key < TableOracle::kKeys; ++key) table.erase(TableOracle::key_of(key));
  ASSERT_EQ(table.size(), 0);
  ASSERT_EQ(table.free_bytes(), kTight.capacity);
}

TEST_F(ChainRestart, TheWriterMayDieAtAnyInstruction) {
  const auto memory =
      SharedMemory::create(shared_.name() + ".table", HashTable::bytes_needed(kTight));
  HashTable table(memory.bytes(), kTight);
  oracle_.fill(table);
  for (Word write = 0; write < 30; ++write) oracle_.write(table, write % 2);  // until it cleans

  const pid_t writer = fork();
  ASSERT_GE(writer, 0);
  if (writer == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0 || raise(SIGSTOP) != 0) _exit(1);
    for (Word write = 0; write < seeds(16); ++write) oracle_.write(table, write % 4);
    _exit(0);
  }
  int status = 0;
  ASSERT_EQ(waitpid(writer, &status, 0), writer);
  if (!WIFSTOPPED(status)) GTEST_SKIP() << "this system forbids ptrace";

  const auto lookup = chain::Lookup::in_table(kTight);
  std::vector<std::byte> seen;
  int states = 0;
  for (Word steps = 0; WIFSTOPPED(status) && !HasFailure() && steps < 4000 * seeds(16); ++steps) {
    if (seen.empty() || std::memcmp(seen.data(), memory.bytes().data(), seen.size()) != 0) {
      seen.assign(memory.bytes().begin(), memory.bytes().end());
      EXPECT_NO_THROW(expect_recovery(lookup, seen, oracle_));
      ++states;
    }
    if (ptrace(PTRACE_SINGLESTEP, writer, nullptr, nullptr) != 0) break;
    waitpid(writer, &status, 0);
  }
  if (WIFSTOPPED(status)) {
    kill(writer, SIGKILL);
    waitpid(writer, &status, 0);
  }
  if (states == 1 && !HasFailure()) GTEST_SKIP() << "the writer could not be stepped to a store";
  RecordProperty("states", states);
}

}  // namespace
}  // namespace farside::testing
