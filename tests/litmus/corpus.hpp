#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "litmus/parse/parse.hpp"
#include "support/files.hpp"

namespace farside::testing {

inline std::filesystem::path corpus_path(const std::string& relative) {
  return std::filesystem::path(FARSIDE_SOURCE_DIR) / "tests/litmus/corpus" / relative;
}

inline litmus::Test corpus_test(const std::string& relative) {
  return litmus::parse(contents_of(corpus_path(relative)));
}

/// Every test under a folder of the corpus, by name.
inline std::vector<litmus::Test> corpus_tests(const std::string& folder) {
  std::vector<litmus::Test> tests;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(corpus_path(folder))) {
    if (entry.path().extension() == ".litmus") tests.push_back(corpus_test(entry.path()));
  }
  std::ranges::sort(tests, {}, &litmus::Test::name);
  return tests;
}

}  // namespace farside::testing
