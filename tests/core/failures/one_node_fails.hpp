#pragma once

#include <latch>
#include <stdexcept>

#include "core/helpers.hpp"

namespace farside::testing {

/// Three nodes, of which the last fails when the test says so.
class OneNodeFails : public ::testing::Test {
 protected:
  static constexpr Rank kVictim = 2;

  /// Fails the test unless the survivors finish.
  static void survive(const Body& body) {
    EXPECT_EQ(errors_of(3, body), (std::vector<std::string>{"", "", "out of cheese"}));
  }

  /// Once all three are here, the victim fails and the others return.
  void fail_victim(const Node& node) {
    ready_.arrive_and_wait();
    if (node.rank() == kVictim) throw std::range_error("out of cheese");
  }

  /// The same, and the others return only when they know of the failure.
  void fail_victim_and_await_news(Node& node) {
    fail_victim(node);
    EXPECT_TRUE(blames_victim([&] { node.await([] { return false; }, {kVictim}); }));
  }

  static ::testing::AssertionResult blames_victim(const std::function<void()>& action) {
    return refuses<PeerError>(action, {"rank 2 failed", "out of cheese"});
  }

 private:
  std::latch ready_{3};
};

}  // namespace farside::testing
