// Each rule of the model forbids an execution that the others allow.

#include <gtest/gtest.h>

#include <array>

#include "explore/script_program.hpp"
#include "explore/search.hpp"
#include "litmus/parse/parse.hpp"

namespace farside::test {
namespace {

using model::Rule;

struct Case {
  Rule rule;
  const char* text;  ///< Its condition is forbidden, and allowed without the rule.
};

constexpr std::array kCases = {
    Case{Rule::kIssueThenEffect, R"({ x@0; y@0; }
      P0@0    | P1@0    ;
      r0 := x | y := 1  ;
      y := 2  | x := 1  ;
      exists (0:r0=1 /\ y=1))"},
    Case{Rule::kProgramOrder, R"({ x@0; y@0; }
      P0@0   | P1@0    ;
      x := 1 | r0 := y ;
      y := 1 | r1 := x ;
      exists (1:r0=1 /\ 1:r1=0))"},
    Case{Rule::kReadsFrom, R"({ x@0; y@0; }
      P0@0   | P1@0    ;
      x := 1 | r0 := y ;
      y := 1 | r1 := x ;
      exists (1:r0=1 /\ 1:r1=0))"},
    Case{Rule::kReadsBefore, R"({ x@0; }
      P0@0    ;
      x := 1  ;
      r0 := x ;
      exists (0:r0=0))"},
    Case{Rule::kModificationOrder, R"({ x@0; }
      P0@0   ;
      x := 1 ;
      x := 2 ;
      exists (x=1))"},
    Case{Rule::kCompletion, R"({ a@0; z@1=1; }
      P0@0    ;
      a := ~z ;
      poll(1) ;
      r0 := a ;
      exists (0:r0=0))"},
    Case{Rule::kFlushOrder, R"({ a@0; y@1; z@1=1; }
      P0@0      ;
      a := ~z   ;
      rfence(1) ;
      ~y := a   ;
      exists (y=0))"},
    Case{Rule::kAtomicOrder, R"({ a@0; b@1; z@2; }
      P0@0             | P1@1             ;
      a := RFAA(~z, 1) | b := RFAA(~z, 1) ;
      exists (z=1))"},
};

bool is_reached(const litmus::Test& test, model::DisabledRules disabled) {
  explore::ScriptProgram program(test.script);
  explore::Search search(program, disabled);
  while (const std::optional<explore::Ending> ending = search.next()) {
    if (ending == explore::Ending::kComplete &&
        test.is_sought(program.final_state(search.graph()))) {
      return true;
    }
  }
  return false;
}

TEST(Rules, EachForbidsSomething) {
  for (const auto& [rule, text] : kCases) {
    const auto number = static_cast<std::size_t>(rule);
    const litmus::Test test = litmus::parse(std::string("RDMA rule\n") + text);
    EXPECT_FALSE(is_reached(test, {})) << "rule " << number;
    EXPECT_TRUE(is_reached(test, model::DisabledRules().set(number))) << "rule " << number;
  }
}

}  // namespace
}  // namespace farside::test
