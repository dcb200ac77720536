// Fails any test in which the fake device saw a violation, and gives the next a fresh device.

#include <gtest/gtest.h>

#include "verbs/fake/fake.hpp"

namespace farside::fake {
namespace {

class Referee : public ::testing::EmptyTestEventListener {
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    reset();
    for (const std::string& what : take_violations()) ADD_FAILURE() << "the fake device: " << what;
  }
};

const bool kRegistered =
    (::testing::UnitTest::GetInstance()->listeners().Append(new Referee), true);

}  // namespace
}  // namespace farside::fake
