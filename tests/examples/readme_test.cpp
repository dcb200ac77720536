// The README opens with examples/handoff.cpp, its repair, and what the command says of them.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

#include "support/command.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

std::string source(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(FARSIDE_SOURCE_DIR "/" + path).rdbuf();
  return text.str();
}

/// `text` without what differs from build to build: folders, and the token after --replay.
std::string portable(const std::string& text) {
  const std::regex local(R"([^\s(]*/(?=handoff|farside )|--replay \S+)");
  return std::regex_replace(text, local, "");
}

/// The command that checks `example` as the README spells it, and its output.
std::string transcript(const std::string& example) {
  return "$ farside check -n 3 ./handoff\n" +
         run_farside({"check", "-n", "3", FARSIDE_BINARY_DIR "/examples/" + example}).out;
}

TEST(Readme, ShowsTheProgram) {
  EXPECT_THAT(source("README.md"), HasSubstr("```cpp\n" + source("examples/handoff.cpp") + "```"));
}

TEST(Readme, ShowsTheOneLineThatRepairsIt) {
  const Words before = lines_of(source("examples/handoff.cpp"));
  Words after = lines_of(source("examples/handoff_repaired.cpp"));
  const auto added = std::ranges::mismatch(before, after).in2;
  ASSERT_NE(added, after.end());
  EXPECT_THAT(source("README.md"), HasSubstr("\n+" + *added + "\n"));
  after.erase(added);
  EXPECT_EQ(before, after);
}

TEST(Readme, ShowsTheRealTrace) {
  EXPECT_THAT(portable(source("README.md")), HasSubstr(portable(transcript("handoff")) + "```"));
}

TEST(Readme, ShowsTheRealVerdictOnTheRepair) {
  EXPECT_THAT(portable(source("README.md")),
              HasSubstr(portable(transcript("handoff_repaired")) + "$ farside run"));
}

TEST(Readme, LinksEveryPage) {
  const std::string readme = source("README.md");
  for (const auto& page : std::filesystem::directory_iterator(FARSIDE_SOURCE_DIR "/docs")) {
    if (page.path().extension() != ".md") continue;
    EXPECT_THAT(readme, HasSubstr("(docs/" + page.path().filename().string() + ") |"));
  }
}

}  // namespace
}  // namespace farside::testing
