#include "litmus/fix/fix.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "litmus/corpus.hpp"

namespace farside::testing {
namespace {

using litmus::parse;
using litmus::Repair;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Add = litmus::Insertion::Kind;

Repair fixed(const litmus::Test& test) {
  base::Budget budget;
  return litmus::fix(test, budget);
}

std::vector<Add> kinds_for(const std::string& name) {
  std::vector<Add> kinds;
  for (const auto& insertion : fixed(corpus_test("rdma/" + name + ".litmus")).insertions) {
    kinds.push_back(insertion.kind);
  }
  return kinds;
}

TEST(Fix, FindsTheTextbookRepairs) {
  EXPECT_THAT(kinds_for("SB-cpu"), ElementsAre(Add::kMemoryFence, Add::kMemoryFence));
  EXPECT_THAT(kinds_for("get-put"), ElementsAre(Add::kRemoteFence));
  EXPECT_THAT(kinds_for("put-late-read"), ElementsAre(Add::kWait));
  EXPECT_THAT(kinds_for("MP-third-node"), ElementsAre(Add::kGlobalFence));
}

TEST(Fix, PrintsALitmusFileThatNeedsNoRepair) {
  const litmus::Test test = corpus_test("rdma/put-late-read.litmus");
  const std::string text = repair_text(test, fixed(test));
  EXPECT_THAT(text, HasSubstr("Repaired at cost 3"));
  EXPECT_THAT(text, HasSubstr("P0: a wait for `~z := x` before `x := 1`"));
  EXPECT_THAT(repair_text(test, fixed(parse(text))), HasSubstr("already unreachable"));
}

TEST(Fix, SaysWhenNoFenceHelps) {
  const litmus::Test test = corpus_test("rdma/RFAA-store.litmus");
  EXPECT_THAT(repair_text(test, fixed(test)), HasSubstr("none exists"));
}

TEST(Fix, KeepsWhatLaterPollsTake) {
  // A bare gfence would leave the poll to take its get, and the put of `s` would read the 1.
  const Repair repair = fixed(parse(R"(RDMA t
    { y@0; s@0; x@1; z@1; }
    P0@0    | P1@1    ;
    ~x := 1 | ~y := 1 ;
    poll(1) | gfence(0) ;
    r0 := y | r0 := x ;
    ~z := s |         ;
    poll(1) |         ;
    s := 1  |         ;
    exists (0:r0=0 /\ 1:r0=0 \/ z=1))"));
  EXPECT_EQ(repair.cost, 5);
}

TEST(Fix, LeavesAloneABranchThatMustStayWeak) {
  const Repair repair = fixed(parse(R"(RDMA t
    { f@0; x@0; z@1; }
    P0@0           | P1@0   ;
    r0 := f        | f := 1 ;
    ~z := x        |        ;
    if (r0 == 1) { |        ;
    x := 1         |        ;
    } else {       |        ;
    x := 2         |        ;
    }              |        ;
    filter (not z=0)
    exists (z=1))"));
  EXPECT_THAT(repair.insertions, ElementsAre(litmus::Insertion{0, 3, Add::kWait, 0, 1}));
}

TEST(Fix, NeverRepairsByLeavingNoExecution) {
  const std::string program = R"(RDMA t
    { x@0; y@0; u@1; v@1; }
    P0@0             | P1@0             ;
    ~u := x          | ~v := y          ;
    x := 1           | y := 1           ;
    await (~u == 1)  |                  ;
  )";
  // Every fence everywhere leaves nothing, since P0 needs its put to read late.
  EXPECT_EQ(fixed(parse(program + "exists (v=1)")).cost, 3);
  EXPECT_EQ(fixed(parse(program + "exists (u=1)")).verdict, Repair::Verdict::kImpossible);
}

TEST(Fix, MakesAForallHold) {
  const litmus::Test test = parse("RDMA t\n{ x@0; z@1; }\nP0@0;\n~z := x;\nx := 1;\nforall (z=0)");
  EXPECT_EQ(fixed(test).cost, 3);
}

TEST(Fix, KeepsTheDialectOfAnX86Test) {
  const Repair repair = fixed(parse(R"(X86 SB
    { x=0; y=0; }
    P0          | P1          ;
    MOV [x],$1  | MOV [y],$1  ;
    MOV EAX,[y] | MOV EAX,[x] ;
    exists (0:EAX=0 /\ 1:EAX=0))"));
  EXPECT_EQ(repair.cost, 2);
  EXPECT_THAT(repair.source, HasSubstr("MFENCE"));
}

}  // namespace
}  // namespace farside::testing
