#include "litmus/print.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "litmus/parse/parse.hpp"
#include "litmus/parse/samples.hpp"
#include "support/files.hpp"

namespace farside::litmus {
namespace {

using testing::contents_of;

void expect_round_trip(const std::string& text) {
  const litmus::Test test = parse(text);
  EXPECT_EQ(parse(print(test)), test) << text;
}

TEST(Print, WritesAnAlignedTable) { EXPECT_EQ(print(parse(kEverything)), kEverything); }

TEST(Print, KeepsTheX86Dialect) {
  for (const std::string_view text : {
           "X86 t\n{ x=0; }\n P0           ;\n MOV [x],$-1  ;\n XCHG [x],EBX ;\n MFENCE       ;\n"
           "forall (true)\n",
           "X86_64 t\n{ int x=0; }\n P0             ;\n movl (x),%eax  ;\n movq %rax,%rbx ;\n"
           "exists (0:rbx=0)\n",
       }) {
    EXPECT_EQ(print(parse(text)), text);
  }
}

TEST(Print, TheCorpusRoundTrips) {
  int files = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(FARSIDE_SOURCE_DIR "/tests/litmus/corpus")) {
    if (entry.path().extension() != ".litmus") continue;
    expect_round_trip(contents_of(entry.path()));
    ++files;
  }
  EXPECT_GE(files, 42);
}

TEST(Print, TheManualsExamplesRoundTrip) {
  constexpr std::string_view kFence = "```litmus\n";
  const std::string page = contents_of(FARSIDE_SOURCE_DIR "/docs/litmus-format.md");
  int examples = 0;
  for (std::size_t at = page.find(kFence); at != std::string::npos; at = page.find(kFence, at)) {
    at += kFence.size();
    expect_round_trip(page.substr(at, page.find("```", at) - at));
    ++examples;
  }
  EXPECT_GE(examples, 3);
}

TEST(Print, OddTestsRoundTrip) {
  expect_round_trip("RDMA t {0:r5; 0:r2} P0@3; filter 0:r2=0");
  expect_round_trip("RDMA t {wait@0; cas@0} P0@0; wait := cas; r0 := -(-r0) == (1 < 2);");
  expect_round_trip("RDMA t {x@0} P0@0|P1@0; |~x :=[b] 1; ~x :=[a] 1|;");
  expect_round_trip("X86 t {} P0; exists (x=0 => y=0) => ~~z=0");
  std::string deepest = "X86 t {} P0; exists ";
  for (std::size_t level = 0; level < kMaxConnectives; ++level) deepest += "x=0 => ";
  expect_round_trip(deepest + "true");
}

}  // namespace
}  // namespace farside::litmus
