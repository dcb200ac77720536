// Two threads of a node call one object: in turns, which works with no fence, or at once, which is
// refused. The code and the specifications must agree on both.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <memory>

#include "farside/check.hpp"
#include "farside/farside.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

/// How rank 0 makes its calls.
enum class Turns { kOneThread, kJoined, kUnfenced, kAtOnce };

/// What a node does with an object in step 1, 2 and 3, and what it expects at the end.
struct Use {
  std::function<void(Word)> step;
  std::function<void()> finish = [] {};
};

struct ObjectCase {
  const char* name;
  Use (*build)(Node&);
};

using Pair = std::array<Word, 2>;

/// The second value is the one that a copy starts with, so it cannot show that it has landed.
template <class Value>
Value value_at(Word step) {
  Value value;
  value.fill(step == 2 ? 0 : step);
  return value;
}

template <template <class> class Var, class Value, Rank... kRow>
Use write_variable(Node& node) {
  const auto variable = std::make_shared<Var<Value>>(node, "variable");
  return {[variable, &node](Word step) {
            if (node.rank() != 0) return;
            variable->store(value_at<Value>(step));
            variable->broadcast();
          },
          [variable] { expect(variable->load(kRow...) == value_at<Value>(3), "the last stays"); }};
}

template <Rank kWriter, bool kTries>
Use use_ring(Node& node) {
  const auto ring =
      std::make_shared<RingBuffer>(node, "ring", RingOptions{.writer = kWriter, .capacity = 48});
  const auto step = [ring, &node](Word number) {
    const std::span message = std::as_writable_bytes(std::span(&number, 1));
    if (node.rank() == kWriter) {
      kTries ? node.await([&] { return ring->try_send(message); }) : ring->send(message);
    } else {
      kTries ? node.await([&] { return ring->try_receive(message); })
             : void(ring->receive(message));
    }
  };
  return {step, [ring, &node] {
            if (node.rank() == kWriter)
              expect(ring->try_send(std::array<std::byte, 48>()), "all is read");
          }};
}

Use use_barrier(Node& node) {
  return {
      [barrier = std::make_shared<Barrier>(node, "barrier")](Word) { barrier->arrive_and_wait(); }};
}

Use use_group(Node& node) {
  return {[group = std::make_shared<Group>(node, "group")](Word) {
    expect(group->all_reduce(1, Sum()) == 2);
  }};
}

constexpr auto kObjectCases = std::to_array<ObjectCase>({
    {"OwnedVar", write_variable<OwnedVar, Pair>},
    {"OwnedVarOfAWord", write_variable<OwnedVar, std::array<Word, 1>>},
    {"StateTable", write_variable<StateTable, Pair, 0>},
    {"RingSend", use_ring<0, false>},
    {"RingTrySend", use_ring<0, true>},
    {"RingReceive", use_ring<1, false>},
    {"RingTryReceive", use_ring<1, true>},
    {"Barrier", use_barrier},
    {"Group", use_group},
});

void take_turns(Node& node, const Use& use, Turns turns) {
  const Buffer<Word> handed_over(node);
  const auto first_two = [&] {
    use.step(1);
    use.step(2);
    handed_over.local().store(1);
  };
  if (turns == Turns::kOneThread) return first_two(), use.step(3);
  Thread first = node.spawn(first_two);
  if (turns == Turns::kJoined) first.join();
  if (turns == Turns::kUnfenced) node.await([&] { return handed_over.local().load() == 1; });
  use.step(3);
}

void PrintTo(const ObjectCase& client, std::ostream* stream) { *stream << client.name; }

class OneThread : public ::testing::TestWithParam<ObjectCase> {
 protected:
  static CheckReport check_with(Turns turns, bool abstract) {
    return check({.nodes = 2, .abstract = abstract}, [turns, build = GetParam().build](Node& node) {
      const Use use = build(node);
      Barrier done(node, "done");
      take_turns(node, use, node.rank() == 0 ? turns : Turns::kOneThread);
      if (turns == Turns::kAtOnce) return;
      done.arrive_and_wait();
      use.finish();
    });
  }

  static std::string fault_in(const CheckReport& report) {
    return report.violation ? report.violation->message : report.cut_short;
  }
};

TEST_P(OneThread, ThreadsMayTakeTurnsWithOrWithoutAFence) {
  for (const bool abstract : {false, true}) {
    for (const Turns turns : {Turns::kJoined, Turns::kUnfenced}) {
      const CheckReport report = check_with(turns, abstract);
      EXPECT_EQ(report.verdict, Verdict::kVerified) << abstract << ": " << fault_in(report);
    }
  }
}

TEST_P(OneThread, TwoAtOnceAreRefused) {
  for (const bool abstract : {false, true}) {
    EXPECT_THAT(fault_in(check_with(Turns::kAtOnce, abstract)), HasSubstr("let threads take turns"))
        << "abstract: " << abstract;
  }
}

INSTANTIATE_TEST_SUITE_P(, OneThread, ::testing::ValuesIn(kObjectCases),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace farside::testing
