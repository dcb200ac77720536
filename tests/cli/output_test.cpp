#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/launch/launch.hpp"
#include "cli/launching.hpp"

namespace farside::testing {
namespace {

TEST(Output, LinesWrittenInPiecesStayWhole) {
  const Outcome outcome = run_command(script_job(4, R"(r=$FARSIDE_RANK
      for i in $(seq 300); do printf $r; printf $r >&2; printf $r; echo $r; echo $r >&2; done)"));
  ASSERT_EQ(outcome.status, 0) << outcome;
  for (const char rank : {'0', '1', '2', '3'}) {
    EXPECT_EQ(std::ranges::count(lines_of(outcome.out), std::string(3, rank)), 300);
    EXPECT_EQ(std::ranges::count(lines_of(outcome.err), std::string(2, rank)), 300);
  }
}

TEST(Output, ALineAtTheLimitStaysWholeAndALongerOneLosesNothing) {
  const auto print_line = [](std::size_t bytes) {
    const std::string zeros = "head -c " + std::to_string(bytes) + " /dev/zero";
    return run_command(script_job(2, zeros + R"( | tr '\0' $FARSIDE_RANK; echo)")).out;
  };
  Words lines = lines_of(print_line(cli::kMaxLineBytes));
  std::ranges::sort(lines);
  EXPECT_TRUE(lines ==
              (Words{std::string(cli::kMaxLineBytes, '0'), std::string(cli::kMaxLineBytes, '1')}));
  const std::string longer = print_line(3 * cli::kMaxLineBytes);
  EXPECT_EQ(std::ranges::count(longer, '0'), 3 * cli::kMaxLineBytes);
  EXPECT_EQ(std::ranges::count(longer, '1'), 3 * cli::kMaxLineBytes);
}

TEST(Output, AnUnfinishedLastLineIsKeptAndJoinsNoOther) {
  EXPECT_EQ(run_command(script_job(1, "printf end")).out, "end");
  EXPECT_EQ(run_command(script_job(2, "printf end")).out, "end\nend");
  EXPECT_EQ(run_command(script_job(1, "printf end >&2; exit 3")).err,
            "end\nfarside: rank 0 exited with status 3\n");
}

TEST(Output, AppearsWhileTheJobRuns) {
  const Subprocess job(script_job(2, "echo up; exec sleep 100"));
  EXPECT_EQ(job.await_lines(2), (Words{"up", "up"}));
}

TEST(Output, NodesWriteToATerminalOnlyIfTheLauncherDoes) {
  EXPECT_EQ(run_command(script_job(1, "test -t 1")).status, 1);
  const base::Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_EQ(unlockpt(terminal.get()), 0);
  const std::string path = ptsname(terminal.get());
  ASSERT_EQ(run_shell("farside run -n 1 sh -c 'test -t 1 && echo yes' >" + path).status, 0);
  std::string text(3, ' ');
  EXPECT_EQ(read(terminal.get(), text.data(), text.size()), 3);
  EXPECT_EQ(text, "yes");
}

TEST(Output, InputGoesToNodeZero) {
  EXPECT_EQ(run_command(script_job(3, "sed s/^/$FARSIDE_RANK/"), "a\nb\n").out, "0a\n0b\n");
}

TEST(Output, AReaderThatLeavesEndsTheJob) {
  const Outcome outcome = run_shell("set -o pipefail; farside run -n 2 yes | head -n 1");
  EXPECT_EQ(outcome.out, "y\n");
  EXPECT_TRUE(ends_with(outcome, 1, {"standard output", "Broken pipe"}));
}

/// A pipe that is full, and that nobody reads.
class StalledReader {
 public:
  StalledReader() {
    std::array<int, 2> ends = {};
    EXPECT_EQ(pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC), 0);
    reader_ = base::Descriptor(ends[0]);
    writer_ = base::Descriptor(ends[1]);
    const std::string text(4096, 'x');
    while (write(writer_.get(), text.data(), text.size()) > 0) {
    }
  }

  /// Starts two nodes with both streams on the pipe. Descriptor 3 is the captured output.
  [[nodiscard]] Words launch(const std::string& script) const {
    const std::string path =
        "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(writer_.get());
    return {"sh",   "-c", R"(exec "$0" run -n 2 sh -c "$1" 3>&1 >"$2" 2>&1)", FARSIDE_COMMAND,
            script, path};
  }

 private:
  base::Descriptor reader_;
  base::Descriptor writer_;
};

TEST(Output, AStalledReaderDoesNotKeepAJobThatHasFailedOrWasToldToEnd) {
  const StalledReader reader;
  Subprocess failed(reader.launch("echo lost; exit 3"));
  Subprocess told(reader.launch("echo lost; echo up >&3; exec sleep 100"));
  told.await_lines(2);
  kill(told.pid(), SIGTERM);
  EXPECT_EQ(told.finish().status, 1);
  EXPECT_EQ(failed.finish().status, 1);
}

TEST(Output, AFullDiskIsAFailure) {
  EXPECT_TRUE(ends_with(run_shell("farside run -n 2 echo hi >/dev/full"), 1, {"No space"}));
}

TEST(Output, ClosedStandardStreamsAreHarmless) {
  EXPECT_EQ(run_shell("farside run -n 2 sh -c 'cat; echo a; echo b >&2' <&- >&- 2>&-").status, 0);
}

}  // namespace
}  // namespace farside::testing
