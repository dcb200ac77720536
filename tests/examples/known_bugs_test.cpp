#include <gmock/gmock.h>

#include <array>

#include "support/command.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct Bug {
  const char* name;
  const char* nodes;
  const char* expectation;  ///< The one that it breaks.
};

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }  // NOLINT: GoogleTest's name

class KnownBug : public ::testing::TestWithParam<Bug> {
 protected:
  static std::string program() {
    return std::string(FARSIDE_BINARY_DIR "/examples/bugs/") + GetParam().name;
  }
};

TEST_P(KnownBug, IsFound) {
  const Outcome outcome = run_farside({"check", "-n", GetParam().nodes, program()});
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr(GetParam().expectation));
}

TEST_P(KnownBug, IsVerifiedOnceRepaired) {
  const Outcome outcome = run_farside({"check", "-n", GetParam().nodes, program(), "repaired"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("verified"));
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("warning")));
}

TEST_P(KnownBug, RunsOnceRepaired) {
  const Outcome outcome = run_farside({"run", "-n", GetParam().nodes, program(), "repaired"});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

constexpr std::array kBugs = {
    Bug{"completion_is_not_arrival", "3", "the data is here"},
    Bug{"pointer_before_child", "4", "the child is filled in"},
    Bug{"flag_in_the_same_put", "2", "the data is here"},
    Bug{"put_overtakes_get", "2", "the get returns the old value"},
    Bug{"barrier_flushes_late", "4", "the put precedes the barrier"},
    Bug{"source_reused_early", "2", "the first contents arrive"},
    Bug{"cpu_and_nic_atomics", "2", "both adds count"},
    Bug{"put_lost_to_atomic", "3", "the store is not lost"},
};

INSTANTIATE_TEST_SUITE_P(Each, KnownBug, ::testing::ValuesIn(kBugs));

}  // namespace
}  // namespace farside::testing
