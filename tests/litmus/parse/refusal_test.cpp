#include <gmock/gmock.h>

#include "litmus/parse/parse.hpp"

namespace farside::litmus {
namespace {

using ::testing::HasSubstr;

/// `^` stands where the error must point, and is taken out of the text.
void expect_refusal(std::string text, std::string_view cause) {
  SCOPED_TRACE(text.substr(0, 200));
  const std::size_t mark = text.find('^');
  if (mark != std::string::npos) text.erase(mark, 1);
  try {
    parse(text);
    ADD_FAILURE() << "accepted";
  } catch (const ParseError& error) {
    EXPECT_THAT(error.what(), HasSubstr(std::string(cause)));
    if (mark == std::string::npos) return;
    const std::string_view before(text.data(), mark);
    EXPECT_EQ(error.line, 1U + std::ranges::count(before, '\n'));
    EXPECT_EQ(error.column, mark - before.rfind('\n'));
  }
}

std::string rdma(const std::string& rest) { return "RDMA t\r\n{ x@0; z@1; }\nP0@0;\n" + rest; }
std::string x86(const std::string& rest) { return "X86_64 t\n{}\nP0;\n" + rest; }

/// `#` in the piece counts from 0.
std::string repeated(const std::string& piece, std::size_t count) {
  const std::size_t hole = piece.find('#');
  std::string text;
  for (std::size_t index = 0; index < count; ++index) {
    text += hole == std::string::npos
                ? piece
                : piece.substr(0, hole) + std::to_string(index) + piece.substr(hole + 1);
  }
  return text;
}

TEST(Refusal, OfWhatIsNoTest) {
  expect_refusal("^", "empty");
  expect_refusal("^AArch64 t {}", "unsupported architecture 'AArch64'");
  expect_refusal("RDMA^\n{}", "name");
  expect_refusal("RDMA t\n^", "declarations");
  expect_refusal("RDMA t ^{ x@0;", "no closing '}'");
  expect_refusal("^\xFF\xFER", "UTF-16");
  expect_refusal(rdma("^(* (* *)"), "no closing '*)'");
  expect_refusal(rdma("x := ^\xFF;"), "the byte 0xff");
}

TEST(Refusal, CountsColumnsInCharacters) {
  try {
    parse("\xEF\xBB\xBF(*é*)?");
    FAIL();
  } catch (const ParseError& error) {
    EXPECT_EQ(error.column, 6U);
  }
}

TEST(Refusal, OfDeclarations) {
  expect_refusal("RDMA t {^x=0} P0@0;", "no home node");
  expect_refusal("RDMA t {x@0; ^x@1} P0@0;", "declared twice");
  expect_refusal("RDMA t {0:r0=1; ^0:r0=2} P0@0;", "twice");
  expect_refusal("RDMA t {^r0@0} P0@0;", "is a register");
  expect_refusal("RDMA t {^filter@0} P0@0;", "keyword");
  expect_refusal("RDMA t {^1:r0=1} P0@0;", "no thread 1");
  expect_refusal("RDMA t {x@0=^18446744073709551616} P0@0;", "64 bits");
  expect_refusal("RDMA t {x@0=-^9223372036854775809} P0@0;", "64 bits");
  expect_refusal("RDMA t {x@0=^0x} P0@0;", "not a number");
}

TEST(Refusal, OfTables) {
  expect_refusal("RDMA t {} ^P0;", "no node");
  expect_refusal("RDMA t {} P0@0 | ^P0@1;", "P1");
  expect_refusal("RDMA t {} P0@0 | P1@1;\n^mfence;", "ragged");
  expect_refusal(rdma("^mfence | mfence;"), "ragged");
  expect_refusal(rdma("^mfence\nexists x=0"), "ends with ';'");
  expect_refusal(rdma("mfence\n^mfence;"), "';' after the instruction");
}

TEST(Refusal, OfRdmaStatements) {
  expect_refusal(rdma("r0 := ^y;"), "undeclared location 'y'");
  expect_refusal(rdma("^z := 1;"), "lives on node 1");
  expect_refusal(rdma("~x := ^z;"), "lives on node 1");
  expect_refusal(rdma("await (^z == 1);"), "lives on node 1");
  expect_refusal(rdma("^send(1);"), "unsupported instruction 'send'");
  expect_refusal(rdma("r0 := ^FAA(x, 1);"), "unsupported instruction 'FAA'");
  expect_refusal(rdma("r0 := ^RFAA(~z, 1);"), "yields to a location");
  expect_refusal(rdma("r0 := ^~z;"), "cannot write a register");
  expect_refusal(rdma("r0 := ^x + 1;"), "cannot read memory");
  expect_refusal(rdma("x :=^[d] 1;"), "takes a tag");
  expect_refusal(rdma("rfence(^2);"), "no node 2");
}

TEST(Refusal, OfControlFlow) {
  expect_refusal(rdma("~z := 1; poll(1); ^poll(1);"), "nothing to poll");
  expect_refusal(rdma("~z := 1; ^poll(0);"), "nothing to poll");
  expect_refusal(rdma("if (r0) {; ~z := 1; }; ^poll(1);"), "nothing to poll");
  expect_refusal(rdma("if (r0) {; ~z := 1; } else {; ^poll(1); };"), "nothing to poll");
  expect_refusal(rdma("~z :=[d] 1; ^wait(e);"), "the tag 'e'");
  expect_refusal(rdma("^if (r0) {;"), "no closing");
  expect_refusal(rdma("^};"), "closes no 'if'");
  expect_refusal(rdma("if (1) {; } else {; ^} else {; };"), "already");
}

TEST(Refusal, OfConditions) {
  expect_refusal(rdma("exists ^1:r0=0"), "no thread 1");
  expect_refusal(rdma("r1 := x; exists 0:^r0=0"), "never uses 'r0'");
  expect_refusal(rdma("exists ^y=0"), "undeclared location");
  expect_refusal(rdma("exists x=^z"), "numbers only");
  expect_refusal(rdma("exists x=0 ^z=0"), "end of the file");
  expect_refusal(x86("exists 0:^rip=0"), "unknown register 'rip'");
}

TEST(Refusal, OfX86BeyondMoves) {
  expect_refusal(x86("lock; ^addq $1,(x);"), "unsupported instruction 'addq'");
  expect_refusal(x86("^movnti %rax,(x);"), "unsupported instruction 'movnti'");
  expect_refusal(x86("lock ^movq $1,(x);"), "'lock'");
  expect_refusal(x86("^L0: mfence;"), "label");
  expect_refusal(x86("movq ^(%rax),%rbx;"), "through a register");
  expect_refusal(x86("^movq (x),(y);"), "memory to memory");
  expect_refusal(x86("^movq (x),$1;"), "to a number");
  expect_refusal(x86("^xchgq %rax,%rbx;"), "a register and a location");
  expect_refusal(x86("movq $1,(x); ^movl (x),%eax;"), "mixed-size");
  expect_refusal(x86("movb $^256,(x);"), "'movb'");
  expect_refusal(x86("movl $^-1,(x);"), "'movl'");
  expect_refusal("X86 t {x=^0x100000000} P0;", "truncation");
  expect_refusal("X86 t {0:EAX=^x} P0;", "addresses");
  expect_refusal("X86 t {int x^[2]={1,2}} P0;", "arrays");
  expect_refusal("X86 t {^float x} P0;", "unsupported type 'float'");
}

TEST(Refusal, PastEachLimit) {
  EXPECT_NO_THROW(parse(rdma(repeated("mfence;", kMaxStatements))));
  expect_refusal(rdma(repeated("mfence;", kMaxStatements) + "^mfence;"), "256 statements");
  expect_refusal(rdma(std::string(kMaxFileBytes, ' ')), "1048576 bytes");
  expect_refusal("X86 t {}" + repeated("P#|", kMaxThreads) + "^P64;", "64 threads");
  expect_refusal("X86 t {" + repeated("x#;", kMaxLocations) + "^y} P0;", "256 locations");
  expect_refusal("X86 ^" + std::string(256, 'n') + " {} P0;", "255 bytes");
  expect_refusal("RDMA t {x@^64} P0@0;", "0 to 63");
  expect_refusal(rdma("^r99999999999 := 1;"), "r0 to r255");
  expect_refusal(rdma("r0 := " + repeated("1+", 100'000) + "1;"), "255 terms");
  expect_refusal(rdma("r0 := " + repeated("-", 100'000) + ";"), "255 terms");
  expect_refusal(rdma("r0 := " + repeated("(", 100'000) + ";"), "nesting");
  expect_refusal(rdma("exists ^" + repeated("x=0 => ", 128) + "true"), "127 levels");
  for (const char* opening : {"(", "~", "x=0 => "}) {
    expect_refusal(rdma("exists " + repeated(opening, 100'000)), "nesting");
  }
  expect_refusal(rdma(repeated("(*", 400'000)), "comment");
}

}  // namespace
}  // namespace farside::litmus
