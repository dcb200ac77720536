// The `main` of every test program. It reports each skipped test with its reason. With
// FARSIDE_TEST_STRICT set, as in CI, a skip fails unless expected-skips.txt lists its reason.

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>

#include "base/threads.hpp"

namespace {

bool is_expected(const std::string& reason) {
  std::ifstream list(FARSIDE_SOURCE_DIR "/tests/expected-skips.txt");
  for (std::string line; std::getline(list, line);) {
    if (!line.empty() && line == reason) return true;
  }
  return false;
}

class SkipListener : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.skipped()) reason_ = part.message();
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    if (!test.result()->Skipped()) return;
    const char* fabric = std::getenv("FARSIDE_FABRIC");
    std::cout << "skipped: " << test.test_suite_name() << '.' << test.name()
              << (fabric == nullptr ? "" : std::string(" on ") + fabric) << ": " << reason_ << '\n';
    if (std::getenv("FARSIDE_TEST_STRICT") != nullptr && !is_expected(reason_)) {
      ADD_FAILURE() << "tests/expected-skips.txt does not list this reason to skip: " << reason_;
    }
  }

  std::string reason_;
};

/// ThreadSanitizer starts a thread of its own along with a process's first. A deadlock is reported
/// only if every thread is accounted for, so that one is made to count as the library's.
void start_first_thread() {
  const farside::base::LibraryThreads named;
  std::thread([] {}).join();
}

}  // namespace

int main(int count, char** arguments) {
  start_first_thread();
  testing::InitGoogleTest(&count, arguments);
  testing::UnitTest::GetInstance()->listeners().Append(new SkipListener);
  return RUN_ALL_TESTS();
}
