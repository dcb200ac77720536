#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <set>

#include "support/command.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

class WordCount : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string file_with(const std::string& text) {
    std::string path = folder_ + "/file " + std::to_string(files_++);
    std::ofstream(path, std::ios::binary) << text;
    return path;
  }

  static Outcome count(int nodes, const Words& paths) {
    Words arguments = {"run", "-n", std::to_string(nodes), "--",
                       std::string(FARSIDE_BINARY_DIR) + "/examples/word_count"};
    arguments.insert(arguments.end(), paths.begin(), paths.end());
    return run_farside(arguments);
  }

  static void expect_output(const Words& paths, const std::string& expected) {
    for (const int nodes : {1, 2, 5}) {
      const Outcome outcome = count(nodes, paths);
      EXPECT_EQ(outcome.status, 0) << outcome;
      EXPECT_EQ(outcome.out, expected) << nodes << " nodes";
    }
  }

  std::string folder_ = ::testing::TempDir() + "farside-words-XXXXXX";

 private:
  int files_ = 0;
};

TEST_F(WordCount, AgreesWithATrivialCount) {
  std::mt19937 random(1);
  const Words gaps = {" ", "\r\n", ", ", "\t", "-"};
  std::map<std::string, int> counts;
  std::string text;
  for (int word = 0; word < 30'000; ++word) {
    const std::string spelling = "wö" + std::to_string(random() % (1 + random() % 5000));
    ++counts[spelling];
    text += spelling + gaps[random() % gaps.size()];
  }
  std::set<std::pair<int, std::string>> ranking;
  for (const auto& [word, times] : counts) ranking.emplace(-times, word);
  std::string expected;
  for (auto at = ranking.begin(); at != std::next(ranking.begin(), 10); ++at) {
    expected += std::to_string(-at->first) + '\t' + at->second + '\n';
  }
  expect_output({file_with(text)},
                expected + "30000 words, " + std::to_string(counts.size()) + " different\n");
}

TEST_F(WordCount, KeepsUtf8WholeAndFilesApart) {
  expect_output({file_with("Naïve\r\n日本語 naïve"), file_with(""), file_with("a")},
                "2\tnaïve\n1\ta\n1\t日本語\n4 words, 3 different\n");
}

TEST_F(WordCount, SkipsAByteOrderMark) {
  const std::string mark = "\xef\xbb\xbf";
  expect_output({file_with(mark + "to be to"), file_with(mark), file_with(mark + "be")},
                "2\tbe\n2\tto\n4 words, 2 different\n");
}

TEST_F(WordCount, EndsWordsAtTypographicMarks) {
  expect_output({file_with("“To\u00a0bé”—to…«bé» to")}, "3\tto\n2\tbé\n5 words, 2 different\n");
}

TEST_F(WordCount, FindsNothingInAnEmptyFile) {
  expect_output({file_with("")}, "0 words, 0 different\n");
}

TEST_F(WordCount, CountsTheLongestWordsAndOwnsUpToLongerOnes) {
  const std::string longest(65'535, 'x');
  expect_output(
      {file_with(longest + ' ' + longest + "x " + std::string(500'000, 'y') + ' ' + longest)},
      "2\t" + longest + "\n2 words, 1 different\n2 left out for having over 65535 bytes\n");
}

TEST_F(WordCount, SaysWhatItCannotRead) {
  const std::map<Words, std::string> errors = {
      {{file_with("a"), folder_ + "/missing"},
       "cannot read '" + folder_ + "/missing': No such file"},
      {{folder_}, "Is a directory"},
      {{file_with({'\xff', '\xfe', 'a', '\0'})}, "it is UTF-16"},
      {{"/proc/version"}, "does not tell its size"},
      {{}, "name the files"}};
  for (const auto& [paths, error] : errors) {
    const Outcome outcome = count(2, paths);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(error));
  }
}

}  // namespace
}  // namespace farside::testing
