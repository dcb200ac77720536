#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "support/command.hpp"
#include "support/files.hpp"

namespace farside::testing {

inline const std::string kCorpus = FARSIDE_SOURCE_DIR "/tests/litmus/corpus";

inline std::string corpus_file(const std::string& name) {
  return kCorpus + "/rdma/" + name + ".litmus";
}

inline Outcome run_litmus(Words arguments) {
  arguments.insert(arguments.begin(), "litmus");
  return run_farside(std::move(arguments));
}

/// The names on the `Test` lines of a log.
inline Words names_in(const std::string& log) {
  Words names;
  for (const std::string& line : lines_of(log)) {
    if (line.starts_with("Test ")) names.push_back(line.substr(5, line.rfind(' ') - 5));
  }
  return names;
}

inline std::string without_time_and_hash(const std::string& log) {
  std::string rest;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("Time ") && !line.starts_with("Hash=")) rest += line + '\n';
  }
  return rest;
}

/// A test with an empty folder of its own.
class InScratchFolder : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + '/' + name; }

  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name)) << text;
    return path(name);
  }

  std::string write_test(const std::string& name, const std::string& test_name) {
    return write(name, "RDMA " + test_name + "\n{ x@0; }\n P0@0 ;\n x := 1 ;\nexists (x=1)\n");
  }

  /// A test that no engine finishes: six threads race to store to one location, and load it.
  std::string write_endless_test() {
    constexpr int kThreads = 6;
    std::string text = "RDMA endless\n{ x@0; }\nP0@0 | P1@0 | P2@0 | P3@0 | P4@0 | P5@0 ;\n";
    for (int row = 0; row < 10; ++row) {
      for (int thread = 0; thread < kThreads; ++thread) {
        text += row % 2 == 0 ? "x := " + std::to_string(row * kThreads + thread)
                             : "r" + std::to_string(row) + " := x";
        text += thread + 1 < kThreads ? " | " : " ;\n";
      }
    }
    return write("endless.litmus", text + "exists (x=1)\n");
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "farside-litmus-XXXXXX";
};

}  // namespace farside::testing
