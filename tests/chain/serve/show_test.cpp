#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "chain/serve/programs.hpp"
#include "support/command.hpp"
#include "support/files.hpp"

namespace farside::testing::served {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(ChainShow, DecodesBytesThatHaveNoNotes) {
  EXPECT_EQ(chain::disassemble(opcode_from_call()),
            "q0: receive queue of 1, completes to cq0, enabled from 0 to 1\n"
            "  q0.0  RECV    -> q2.0.opcode:1  ; edits opcode of q2.0\n"
            "\n"
            "q1: send queue of 2, completes to cq1, enabled from 0 to 2\n"
            "  q1.0  WAIT    cq0 reaches 1\n"
            "  q1.1  ENABLE  q2 up to 1\n"
            "\n"
            "q2: managed send queue of 1, completes to cq1, enabled from 0 to 0\n"
            "  q2.0  SEND    x'6869'\n");
  EXPECT_THAT(chain::draw(opcode_from_call()), ContainsRegex("r0 -> r3 .*label=\"opcode\""));

  chain::Compiled broken = opcode_from_call().compiled();
  broken.image.memory.at(384 + chain::wqe::kOpcodeAt) = std::byte{0x7f};
  EXPECT_THAT(chain::disassemble(chain::Program(std::make_shared<chain::Compiled>(broken))),
              HasSubstr("q2.0  INVALID  x'0000007f"));
}

TEST(ChainShow, NamesPlacesLinesAndEdits) {
  const chain::Program program = slow_slicer();
  const std::string text = chain::disassemble(program);
  for (const char* wanted : {"table\\[\\?\\]", "count:8", "; programs.hpp:[0-9]+", "NOP\\|ENABLE",
                             "edits spare/opcode", "edits [^\n]*address", "edits index"}) {
    EXPECT_THAT(text, ContainsRegex(wanted));
  }
  EXPECT_THAT(text, Not(HasSubstr("INVALID")));
  const auto is_request = [](const std::string& line) {
    return line.starts_with("  ") && !line.starts_with("   ");
  };
  EXPECT_EQ(std::ranges::count_if(lines_of(text), is_request), program.requests());
}

/// Each line of the page's `text` block, less its comment, must start a line of the listing.
void expect_quoted(const std::string& page, const chain::Builder& source) {
  const std::string text = contents_of(FARSIDE_SOURCE_DIR "/docs/" + page);
  const std::string listing = chain::disassemble(chain::compile(source));
  const std::size_t from = text.find("```text\n");
  ASSERT_NE(from, std::string::npos) << page;
  const Words lines = lines_of(text.substr(from, text.find("\n```", from) - from));
  ASSERT_GT(lines.size(), 1) << page;
  for (const std::string& line : std::span(lines).subspan(1)) {
    EXPECT_THAT(listing, HasSubstr("\n" + line.substr(0, line.find(';')))) << page;
  }
}

TEST(ChainShow, TheManualsListingsAreTrue) {
  chain::Builder primes;
  primes.reply({primes.memory("table").word(primes.argument("offset"))});
  expect_quoted("chains.md", primes);

  chain::Builder b;
  const chain::Slot answer = b.variable("answer");
  b.if_then(b.argument("x", 4) == 7, [&] { b.set(answer, 1); });
  b.reply({answer});
  expect_quoted("chain-internals.md", b);
}

TEST(ChainShow, ALargePictureAsksForAQuickLayout) {
  const std::string large = chain::draw(chain::Lookup::in_table().program());
  EXPECT_THAT(large, HasSubstr("nslimit=1"));
  EXPECT_THAT(large, Not(HasSubstr("red3, label=")));
  EXPECT_THAT(chain::draw(accumulator()), Not(HasSubstr("nslimit")));
}

TEST(ChainShow, NamesStayText) {
  chain::Builder source;
  source.reply({source.memory("a\"];x[label=\"\\N<b>&lt;").word(source.argument("b\n\x1b\xff"))});
  const chain::Program program = chain::compile(source);
  EXPECT_THAT(chain::disassemble(program), HasSubstr(R"("b\n\x1b\xff")"));

  if (run_command({"sh", "-c", "command -v dot"}).status != 0) GTEST_SKIP() << "needs Graphviz";
  const Outcome svg = run_command({"dot", "-Tsvg"}, chain::draw(program));
  EXPECT_EQ(svg.status, 0);
  EXPECT_EQ(svg.err, "");
  EXPECT_THAT(svg.out, HasSubstr(R"(a&quot;];x[label=&quot;\N&lt;b&gt;&amp;lt;[?])"));
}

}  // namespace
}  // namespace farside::testing::served
