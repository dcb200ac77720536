// Fails any test in which the fake device saw a violation, and gives the next a fresh device.

#include <gtest/gtest.h>

#include "fabric/verbs/fake/fake.hpp"

namespace farside::fake {
namespace {

class ViolationListener : public ::testing::EmptyTestEventListener {
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    reset();
    for (const std::string& what : take_violations()) ADD_FAILURE() << "the fake device: " << what;
  }
};

const bool kRegistered =
    (::testing::UnitTest::GetInstance()->listeners().Append(new ViolationListener), true);

}  // namespace
}  // namespace farside::fake
