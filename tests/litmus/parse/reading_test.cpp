#include <gmock/gmock.h>

#include "litmus/parse/parse.hpp"
#include "litmus/parse/samples.hpp"

namespace farside::litmus {
namespace {

using model::Statement;
using ::testing::ElementsAre;
using Is = Statement::Kind;
using Kind = Proposition::Kind;

std::vector<std::string> shown_names(const litmus::Test& test) {
  std::vector<std::string> names;
  names.reserve(test.shown.size());
  for (const Item item : test.shown) {
    names.push_back(item.thread == model::kNone ? test.location_names[item.index]
                                                : test.register_names[item.thread][item.index]);
  }
  return names;
}

Word value_of(const std::string& expression) {
  const auto thread = parse("RDMA t {0:r1=10} P0@0; r0 := " + expression + ";").script.threads[0];
  return thread.statements[0].value.evaluate(thread.registers);
}

Proposition condition(const std::string& text) {
  return parse("X86 t {x;y;z} P0; exists " + text).condition;
}

std::string replaced(std::string_view text, char old, std::string_view with) {
  std::string result;
  for (const char& letter : text) result += letter == old ? with : std::string_view(&letter, 1);
  return result;
}

TEST(Reading, EveryRdmaStatement) {
  const auto test = parse(kEverything);
  const auto& statements = test.script.threads[0].statements;
  ASSERT_EQ(statements.size(), 22U);
  for (int kind = 0; kind < 18; ++kind) EXPECT_EQ(statements[kind].kind, static_cast<Is>(kind));
  EXPECT_EQ(statements[3], (Statement{.kind = Is::kCopy, .local = 1, .source = 0}));
  EXPECT_EQ(statements[9], (Statement{.kind = Is::kGet, .local = 1, .remote = 2, .tag = 1}));
  EXPECT_EQ(statements[11].expected.evaluate({}), 1U);
  EXPECT_EQ(statements[11].value.evaluate({}), 2U);
  EXPECT_EQ(statements[21].kind, Is::kAwaitRemote);
  EXPECT_EQ(statements[21].comparison, model::Expression::Term::Kind::kGreater);
  EXPECT_EQ(test.script.variables[2], (model::Script::Variable{1, 16}));
  EXPECT_THAT(test.script.threads[0].registers, ElementsAre(0, 7));
  EXPECT_EQ(test.quantifier, Quantifier::kNotExists);
}

TEST(Reading, Expressions) {
  EXPECT_EQ(value_of("r1 - 3 - 2"), 5U);
  EXPECT_EQ(value_of("r1 - (3 - 2)"), 9U);
  EXPECT_EQ(value_of("-r1 + 0x1F"), 21U);
  EXPECT_EQ(value_of("r1-1 == 4+5"), 1U);
  EXPECT_EQ(value_of("-1 < 0"), 1U);
  EXPECT_EQ(value_of("-9223372036854775808"), Word{1} << 63);
  EXPECT_EQ(value_of("18446744073709551615"), ~Word{0});
}

TEST(Reading, ConnectivesBindAsInHerd7) {
  EXPECT_EQ(condition(R"(x=1 \/ y=1 /\ z=1)"), condition(R"(x=1 \/ (y=1 /\ z=1))"));
  EXPECT_EQ(condition(R"(x=1 /\ y=1 => z=1)"), condition(R"(x=1 /\ (y=1 => z=1))"));
  EXPECT_EQ(condition("~x=1 => y=1 => z=1"), condition("(not [x]==1) => (y=1 => z=1)"));
  EXPECT_EQ(condition("x!=1"), condition("not (x=1)"));
  EXPECT_EQ(condition(R"(x=1 /\ (y=1 /\ z=1))").operands.size(), 3U);
}

TEST(Reading, NoConditionIsForallTrue) {
  const auto test = parse("X86 t {} P0; MOV [x],$1;");
  EXPECT_EQ(test.quantifier, Quantifier::kForall);
  EXPECT_EQ(test.condition.kind, Kind::kTrue);
}

TEST(Reading, StatesShowRegistersAndThenLocationsButNotTheFilter) {
  EXPECT_THAT(shown_names(parse(R"(X86_64 t {} P0|P1; locations [y; 1:rax; [x]; 0:r8] filter w=0
                                   exists 0:rdi=0 /\ 0:esi=0 /\ x=0 /\ 0:r10=0)")),
              ElementsAre("rsi", "rdi", "r8", "r10", "rax", "x", "y"));
  EXPECT_THAT(shown_names(parse("RDMA t {0:r10; 0:r2} P0@0; locations [0:r10; 0:r2]")),
              ElementsAre("r2", "r10"));
}

TEST(Reading, BothX86DialectsMeanTheSame) {
  const auto intel = parse(R"(X86 t { x=1; P0:EBX=2 }; P0;
      MOV EAX,[x]; mov [y], 3; MOV ECX,EAX; MFENCE; NOP; XCHG EBX,[x]; LOCK XCHG [y],ECX; # note
      final (P0:EAX=1); with tso: ~exists; << anything (* >>)");
  const auto att = parse(R"(X86_64 t.litmus (alias)
      Prefetch=0:x=F,{
      { uint64_t x; x=1; uint32_t 0:rbx=2; } P0;
      movl (x),%eax; movq $3,(y); mov %rax,%rcx; mfence; xchg %ebx,(x); lock; xchgq (y),%rcx;
      exists 0:rax=1)");
  EXPECT_EQ(intel.script, att.script);
  EXPECT_EQ(intel.condition, att.condition);
  EXPECT_EQ(intel.quantifier, Quantifier::kExists);
  EXPECT_EQ(att.name, "t");
  EXPECT_THAT(att.location_bytes, ElementsAre(4, 8));
  EXPECT_EQ(att.script.threads[0].statements[0], (Statement{Is::kLoad, 0, 0}));
}

TEST(Reading, LayoutChangesNothing) {
  const auto test = parse(kEverything);
  EXPECT_EQ(parse("\xEF\xBB\xBF" + replaced(kEverything, '\n', "\r\n")), test);
  EXPECT_EQ(parse(replaced(kEverything, '\n', "\r")), test);
  EXPECT_EQ(parse(replaced(kEverything, '\n', "\n\n(* a (* | ; *) b *)\n")), test);
  EXPECT_EQ(parse(replaced(kEverything, ' ', "\t")), test);
  EXPECT_EQ(parse(replaced(kEverything, ' ', "\u00A0")), test);
  EXPECT_EQ(parse(kEverything.substr(0, kEverything.size() - 1)), test);
}

TEST(Reading, CaseMattersOnlyInNames) {
  EXPECT_EQ(parse("rdma t {x@0} p0@0; R0 := cas(x,0,1); MFence; FORALL NOT 0:R0=0X1"),
            parse("RDMA t {x@0} P0@0; r0 := CAS(x,0,1); mfence; forall not 0:r0=1"));
  EXPECT_THAT(parse("RDMA t {x@0; X@0} P0@0;").location_names, ElementsAre("x", "X"));
}

TEST(Reading, ADescriptionBecomesOneLineOfUtf8) {
  EXPECT_EQ(parse("X86 t \"caf\xE9\r\n {é}\" {} P0;").description, "caf\uFFFD {é}");
}

TEST(Reading, APollMayFollowAnOperationOnEveryPath) {
  EXPECT_NO_THROW(parse("RDMA t {z@1} P0@0; if (r0) {; ~z := 1; } else {; gfence(1); }; poll(1);"));
}

}  // namespace
}  // namespace farside::litmus
