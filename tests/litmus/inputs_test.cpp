// Files, folders and limits, good and bad.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "fixtures.hpp"

namespace farside::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Inputs : public InScratchFolder {
 protected:
  /// The input is refused for this cause, and the test after it is answered.
  void expect_refused(const std::string& input, const std::string& cause) {
    const Outcome outcome = run_litmus({input, corpus_file("put-poll")});
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, StartsWith(input));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_THAT(names_in(outcome.out), ElementsAre("put-poll"));
  }
};

TEST_F(Inputs, FoldersAreSortedAndArgumentsAreNot) {
  write_test("c.litmus", "C");
  write_test("b/deep/z.litmus", "B");
  write_test("a.litmus", "A");
  const std::string other = write_test("other.txt", "Other");
  const Outcome outcome = run_litmus({other, folder()});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(names_in(outcome.out), ElementsAre("Other", "A", "B", "C"));
}

TEST_F(Inputs, TestsThatShareANameAreEachAnswered) {
  write_test("a.litmus", "same");
  write_test("b.litmus", "same");
  EXPECT_THAT(names_in(run_litmus({folder()}).out), ElementsAre("same", "same"));
}

TEST_F(Inputs, AnErrorHasItsLineAndColumn) {
  expect_refused(write("bad.litmus", "RDMA bad\n{ x@0; }\n P0@0 ;\n y := 1 ;\nexists (x=1)\n"),
                 "bad.litmus:4:2: ");
}

TEST_F(Inputs, MissingFile) { expect_refused(path("none"), "No such file"); }

TEST_F(Inputs, EmptyFolder) { expect_refused(folder(), "no *.litmus file"); }

TEST_F(Inputs, UnreadableFileAndFolder) {
  if (geteuid() == 0) GTEST_SKIP() << "root reads everything";
  ASSERT_EQ(chmod(write_test("a.litmus", "A").c_str(), 0), 0);
  expect_refused(path("a.litmus"), "Permission denied");
  ASSERT_EQ(mkdir(path("closed").c_str(), 0), 0);
  expect_refused(path("closed"), "Permission denied");
  ASSERT_EQ(rmdir(path("closed").c_str()), 0);
}

TEST_F(Inputs, FifoIsNotWaitedFor) {
  ASSERT_EQ(mkfifo(path("pipe.litmus").c_str(), 0600), 0);
  expect_refused(folder(), "not a regular file");
}

TEST_F(Inputs, HugeFile) {
  std::filesystem::resize_file(write_test("huge.litmus", "huge"), std::uintmax_t{1} << 30);
  expect_refused(path("huge.litmus"), "limit of 1 MiB");
}

TEST_F(Inputs, LinksThatLoop) {
  std::filesystem::create_directory_symlink(folder(), path("loop"));
  expect_refused(folder(), "loop: this link loops back");
  std::filesystem::create_symlink("self.litmus", path("self.litmus"));
  expect_refused(path("self.litmus"), "symbolic links");
}

TEST_F(Inputs, FoldersNestedTooDeep) {
  std::string name;
  for (int level = 0; level < 70; ++level) name += "d/";
  write_test(name + "a.litmus", "A");
  expect_refused(folder(), "more than 64 deep");
}

TEST_F(Inputs, AControlCharacterInAPathIsEscaped) {
  EXPECT_THAT(run_litmus({path("a\nb")}).err, StartsWith(path("a\\x0ab: ")));
}

TEST_F(Inputs, ATimeoutGivesNoPartialAnswerAndIsForEachTest) {
  const std::string endless = write_endless_test();
  for (const char* engine : {"graph", "simple", "concrete"}) {
    const Outcome outcome =
        run_litmus({"--engine", engine, "--timeout", "0.2", endless, corpus_file("put-poll")});
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("endless.litmus: no answer: the time limit of 0.2 s"));
    EXPECT_THAT(outcome.out, StartsWith("Test put-poll"));
  }
}

TEST_F(Inputs, AMemoryLimitGivesNoPartialAnswer) {
  const Outcome outcome =
      run_litmus({"--engine", "simple", "--max-memory", "24M", write_endless_test()});
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("memory limit of 24 MiB"));
  EXPECT_EQ(outcome.out, "");
}

TEST_F(Inputs, TheMemoryLimitHoldsWhereEachStateIsLarge) {
  const auto row = [](const std::function<std::string(const std::string&)>& cell) {
    std::string text = cell("0");
    for (int thread = 1; thread < 16; ++thread) text += " | " + cell(std::to_string(thread));
    return text + " ;\n";
  };
  std::string text = "RDMA wide\n{ x@0; }\n" + row([](const auto& i) { return "P" + i + "@" + i; });
  for (int puts = 0; puts < 64; ++puts) text += row([](const auto& i) { return "~x := " + i; });
  const std::string file = write("wide.litmus", text + "exists (x=1)\n");
  const auto peak_kib = [] {
    rusage usage = {};
    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_maxrss;
  };
  const long most_kib = std::max(peak_kib(), 300L << 10);
  for (const char* engine : {"simple", "concrete"}) {
    const Outcome outcome = run_litmus({"--engine", engine, "--max-memory", "50M", file});
    EXPECT_THAT(outcome.err, HasSubstr("memory limit of 50 MiB"));
    EXPECT_LE(peak_kib(), most_kib) << engine;
  }
}

TEST_F(Inputs, TheTimeLimitCoversGraphviz) {
  ASSERT_EQ(chmod(write("dot", "#!/bin/sh\nexec /bin/sleep 100\n").c_str(), 0700), 0);
  const Outcome outcome =
      run_command({"env", "PATH=" + folder(), FARSIDE_COMMAND, "litmus", "--timeout", "0.3",
                   "--witness", path("a.svg"), write_test("a.litmus", "A")});
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("time limit of 0.3 s"));
}

TEST_F(Inputs, ABadFileOutranksALimit) {
  EXPECT_EQ(run_litmus({"--timeout", "0.01", path("none"), write_endless_test()}).status, 2);
}

}  // namespace
}  // namespace farside::testing
