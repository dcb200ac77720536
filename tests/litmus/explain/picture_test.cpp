#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>

#include "base/system.hpp"
#include "report/picture_file.hpp"
#include "samples.hpp"

namespace farside::litmus {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

class Picture : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder()); }
  void TearDown() override {
    ::setenv("PATH", path_.c_str(), 1);
    fs::remove_all(folder());
  }

  static fs::path folder() {
    return fs::temp_directory_path() / ("farside-pictures-" + std::to_string(::getpid()));
  }

  static std::string svg_of(const litmus::Test& test) {
    report::save_picture(folder() / "a.svg", explained(test).dot);
    return contents_of(folder() / "a.svg");
  }

  void use_as_graphviz(const std::string& script) const {
    std::ofstream(folder() / "dot") << "#!/bin/sh\n" << script << "\n";
    fs::permissions(folder() / "dot", fs::perms::owner_all);
    ::setenv("PATH", (folder().string() + ":" + path_).c_str(), 1);
  }

 private:
  std::string path_ = base::environment("PATH").value_or("");
};

TEST_F(Picture, ShowsThreadsValuesAndEdges) {
  EXPECT_THAT(svg_of(corpus_test("SB-polls")),
              AllOf(HasSubstr("SB&#45;polls: allowed"), HasSubstr(">P1 on node 1<"),
                    HasSubstr(">load y = 0<"), HasSubstr("At first"), HasSubstr(">rb<"),
                    HasSubstr(">completion<"), Not(HasSubstr("#d92626"))));
}

TEST_F(Picture, HighlightsTheCycleOfAForbiddenOutcome) {
  EXPECT_THAT(svg_of(corpus_test("MP-puts")),
              AllOf(HasSubstr("forbidden"), HasSubstr("red cycle"), HasSubstr("#d92626")));
}

TEST_F(Picture, KeepsUsersTextAsText) {
  auto test = corpus_test("put-late-read");
  test.name = "<b>\"a\"&amp;\\N\\\\n]\x01\xff\xc3\xa9\\";
  test.location_names[0] = "<script>";
  EXPECT_THAT(svg_of(test),
              AllOf(HasSubstr("&lt;b&gt;&quot;a&quot;&amp;amp;\\N\\\\n]??\xc3\xa9\\: allowed"),
                    HasSubstr("&lt;script&gt;"), Not(HasSubstr("<script>"))));
}

TEST_F(Picture, NeedsGraphvizOnlyForSvg) {
  ::setenv("PATH", folder().c_str(), 1);
  EXPECT_THAT([] { report::save_picture(folder() / "a.svg", "digraph {}"); },
              ThrowsMessage<ResourceError>(HasSubstr("install the package graphviz")));
  EXPECT_TRUE(fs::is_empty(folder()));
  report::save_picture(folder() / "a.dot", "digraph {}");
  EXPECT_EQ(contents_of(folder() / "a.dot"), "digraph {}");
}

TEST_F(Picture, KeepsTheOldFileIfGraphvizFailsOrHangs) {
  std::ofstream(folder() / "a.svg") << "old";
  use_as_graphviz("echo '<svg'; echo broken >&2; exit 1");
  EXPECT_THAT([] { report::save_picture(folder() / "a.svg", ""); },
              ThrowsMessage<ResourceError>(HasSubstr("failed: broken")));
  use_as_graphviz("exec sleep 60");
  EXPECT_THAT([] { report::save_picture(folder() / "a.svg", "", std::chrono::milliseconds(50)); },
              ThrowsMessage<ResourceError>(HasSubstr("more than 50 ms")));
  EXPECT_EQ(contents_of(folder() / "a.svg"), "old");
}

TEST_F(Picture, RefusesABadNameAndLeavesNoTemporaryFile) {
  EXPECT_THROW(report::save_picture(folder() / "a.png", ""), UsageError);
  fs::create_directory(folder() / "a.dot");
  EXPECT_THROW(report::save_picture(folder() / "a.dot", ""), ResourceError);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder()), {}), 1);
}

}  // namespace
}  // namespace farside::litmus
