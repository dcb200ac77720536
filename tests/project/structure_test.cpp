#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "project/rules.hpp"

namespace farside::testing {
namespace {

bool allowed(const std::string& path, const std::string& text) {
  return structure_faults(path, text).empty();
}

TEST(Structure, TheRepositoryKeepsToItsLayers) {
  const std::filesystem::path root = FARSIDE_SOURCE_DIR;
  for (const char* folder : {"include", "src", "examples"}) {
    int files = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root / folder)) {
      const std::filesystem::path& path = entry.path();
      if (path.extension() != ".hpp" && path.extension() != ".cpp") continue;
      ++files;
      std::ostringstream text;
      text << std::ifstream(path).rdbuf();
      for (const std::string& fault : structure_faults(path.lexically_relative(root), text.str())) {
        ADD_FAILURE() << fault;
      }
    }
    EXPECT_GT(files, 0) << folder;
  }
}

TEST(Structure, ALayerUsesOnlyThoseBeneathIt) {
  EXPECT_TRUE(allowed("src/core/a.cpp", "#include \"membership/b.hpp\"\n#include <fmt/core.h>"));
  EXPECT_EQ(structure_faults("src/membership/a.cpp", "\n#include \"core/b.hpp\"").at(0),
            "src/membership/a.cpp:2: #include \"core/b.hpp\": membership may not use core");
  EXPECT_FALSE(allowed("src/membership/a.cpp", "  #  include<core/b.hpp>"));
  EXPECT_FALSE(allowed("src/membership/a.cpp", "#include \"membership/../core/b.hpp\""));
  EXPECT_FALSE(allowed("src/membership/a.cpp", "#include \"b.hpp\""));
  EXPECT_FALSE(allowed("src/misc/a.cpp", ""));
}

TEST(Structure, ObjectsAndExamplesUseOnlyThePublicApi) {
  EXPECT_TRUE(allowed("src/objects/a.cpp", "#include \"farside/node.hpp\""));
  EXPECT_FALSE(allowed("src/objects/a.cpp", "#include \"core/b.hpp\""));
  EXPECT_FALSE(allowed("src/objects/a.cpp", "#include \"base/b.hpp\""));
  EXPECT_FALSE(allowed("examples/a.cpp", "#include \"base/b.hpp\""));
}

TEST(Structure, TheModelUsesOnlyBase) {
  EXPECT_TRUE(allowed("src/model/a.cpp", "#include \"base/b.hpp\""));
  EXPECT_FALSE(allowed("src/model/a.cpp", "#include \"fabric/b.hpp\""));
}

TEST(Structure, PublicHeadersLeakNothing) {
  const std::string header = "include/farside/a.hpp";
  EXPECT_TRUE(allowed(header, "#pragma once\n#include <span>\n#include \"farside/b.hpp\""));
  EXPECT_FALSE(allowed(header, "#include <fmt/core.h>"));
  EXPECT_FALSE(allowed(header, "#include <unistd.h>"));
  EXPECT_FALSE(allowed(header, "#include \"base/b.hpp\""));
  EXPECT_FALSE(allowed(header, "#define LIKELY(x) x"));
}

}  // namespace
}  // namespace farside::testing
