// The specifications report a client that calls an object from two threads against its rule.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <memory>

#include "farside/check.hpp"
#include "farside/farside.hpp"

namespace farside::testing {
namespace {

using ::testing::AnyOf;
using ::testing::HasSubstr;
using Action = std::function<void()>;

/// How rank 0 makes its two calls.
enum class Turns { kOneThread, kJoined, kFenced, kUnfenced, kAtOnce };

struct Client {
  const char* name;
  /// Builds the object, and returns what this node does twice.
  Action (*build)(Node&);
  bool needs_fence;
};

template <class Var, bool kBroadcasts>
Action write_variable(Node& node) {
  return [variable = std::make_shared<Var>(node, "variable"), &node] {
    if (node.rank() != 0) return;
    variable->store({1, 2});
    if (kBroadcasts) variable->broadcast();
  };
}

template <Rank kWriter, bool kTries>
Action use_ring(Node& node) {
  const auto ring =
      std::make_shared<RingBuffer>(node, "ring", RingOptions{.writer = kWriter, .capacity = 256});
  return [ring, &node] {
    std::array<std::byte, 1> message = {};
    if (node.rank() == kWriter) {
      kTries ? node.await([&] { return ring->try_send(message); }) : ring->send(message);
    } else {
      kTries ? node.await([&] { return ring->try_receive(message); })
             : void(ring->receive(message));
    }
  };
}

Action use_barrier(Node& node) {
  return [barrier = std::make_shared<Barrier>(node, "barrier")] { barrier->arrive_and_wait(); };
}

Action use_group(Node& node) {
  return [group = std::make_shared<Group>(node, "group")] { (void)group->all_reduce(1, Sum()); };
}

using Pair = std::array<Word, 2>;

constexpr auto kClients = std::to_array<Client>({
    {"OwnedVarStore", write_variable<OwnedVar<Pair>, false>, false},
    {"OwnedVarBroadcast", write_variable<OwnedVar<Pair>, true>, true},
    {"StateTableStore", write_variable<StateTable<Pair>, false>, false},
    {"StateTableBroadcast", write_variable<StateTable<Pair>, true>, true},
    {"RingSend", use_ring<0, false>, true},
    {"RingTrySend", use_ring<0, true>, true},
    {"RingReceive", use_ring<1, false>, true},
    {"RingTryReceive", use_ring<1, true>, true},
    {"Barrier", use_barrier, false},
    {"Group", use_group, false},
});

void take_turns(Node& node, const Action& action, Turns turns) {
  if (turns == Turns::kOneThread) {
    action();
    return action();
  }
  const Buffer<Word> handed_over(node);
  Thread first = node.spawn([&] {
    action();
    if (turns == Turns::kFenced) node.global_fence();
    handed_over.local().store(1);
  });
  if (turns == Turns::kJoined) first.join();
  if (turns != Turns::kAtOnce) node.await([&] { return handed_over.local().load() == 1; });
  action();
}

void PrintTo(const Client& client, std::ostream* stream) { *stream << client.name; }

class OneThread : public ::testing::TestWithParam<Client> {
 protected:
  static CheckReport check_with(Turns turns) {
    return check({.nodes = 2, .abstract = true}, [turns, build = GetParam().build](Node& node) {
      take_turns(node, build(node), node.rank() == 0 ? turns : Turns::kOneThread);
    });
  }

  static std::string fault_with(Turns turns) {
    return check_with(turns).violation.value_or(Violation{}).message;
  }
};

TEST_P(OneThread, ThreadsThatTakeTurnsHaveTheExecutionsOfOne) {
  const CheckReport one = check_with(Turns::kOneThread);
  for (const Turns turns : {Turns::kJoined, Turns::kFenced}) {
    const CheckReport two = check_with(turns);
    EXPECT_EQ(two.verdict, Verdict::kVerified) << fault_with(turns);
    EXPECT_EQ(two.executions, one.executions);
  }
}

TEST_P(OneThread, TwoAtOnceBreakADuty) {
  // Two that enter at the same instant miss each other, and the search may meet that harm first.
  EXPECT_THAT(fault_with(Turns::kAtOnce), AnyOf(HasSubstr("another"), HasSubstr("deadlock")));
}

TEST_P(OneThread, AHandOverNeedsAFenceAfterASend) {
  if (GetParam().needs_fence) {
    EXPECT_THAT(fault_with(Turns::kUnfenced), HasSubstr("global fence"));
  } else {
    EXPECT_EQ(check_with(Turns::kUnfenced).verdict, Verdict::kVerified);
  }
}

INSTANTIATE_TEST_SUITE_P(, OneThread, ::testing::ValuesIn(kClients),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace farside::testing
