// What clients may and may not lean on, when the specifications run in place of the code.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <stdexcept>

#include "farside/check.hpp"
#include "farside/farside.hpp"
#include "farside/spec/verify.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;
using Pair = std::array<Word, 2>;
using Client = std::function<void(Node&)>;

void expect_holds(const Client& client, Rank nodes = 2) {
  for (const bool abstract : {false, true}) {
    const CheckReport report = check({.nodes = nodes, .abstract = abstract}, client);
    EXPECT_EQ(report.verdict, Verdict::kVerified)
        << "abstract: " << abstract << ": " << report.violation.value_or(Violation{}).message;
  }
}

void expect_not_promised(const Client& client, Rank nodes = 2) {
  const CheckReport report = check({.nodes = nodes, .abstract = true}, client);
  ASSERT_EQ(report.verdict, Verdict::kViolation);
  const Violation violation = report.violation.value_or(Violation{});
  EXPECT_EQ(violation.kind, Violation::Kind::kExpectation) << violation.message;
}

template <class Error, class Action>
void expect_to_throw(Action action) {
  try {
    action();
  } catch (const Error&) {
    return;
  }
  expect(false, "it throws");
}

// Variables.

template <class Var>
void reads_whole_values(Node& node) {
  Var pair(node, "pair");
  if (node.rank() == 0) {
    pair.store({1, 1});
    pair.broadcast();
  }
  const auto seen = pair.load();
  expect(seen[0] == seen[1]);
}

TEST(SpecifiedVariables, DoNotTear) {
  expect_holds(reads_whole_values<SharedVar<std::array<std::uint8_t, 3>>>);
  expect_holds(reads_whole_values<OwnedVar<Pair>>);
}

/// A store of a pair in a fact that tears, and a load of it.
void tears(Node& node) {
  static constexpr spec::Fact kPair = spec::Fact("pair").tearing(sizeof(Pair));
  const spec::Specification specification = {
      "Pair",
      {{"store",
        [](spec::Event& call) {
          call.write(spec::CW, kPair, spec::encode(Pair{1, 1}));
        }},
       {"load", [](spec::Event& call) { call.returns(call.read(spec::CR, kPair)); }}}};
  const Object object(node, "pair", "Pair");
  const Call call(object, node.rank() == 0 ? "store" : "load", Where::current());
  const Pair seen = spec::perform(call, specification).value<Pair>();
  expect(seen[0] == seen[1]);
}

TEST(SpecifiedVariables, AFactMayTear) { expect_not_promised(tears); }

TEST(SpecifiedVariables, ABroadcastSendsTheValueAtTheCall) {
  expect_holds([](Node& node) {
    SharedVar<int> value(node, "value");
    if (node.rank() != 0) return expect(value.load() != 2);
    value.store(1);
    value.broadcast();
    value.store(2);
  });
}

/// Rank 0 puts to `host` and then says so to rank 1, by what `make_flag` builds.
template <class MakeFlag>
Client announces_a_put(Rank host, bool fences, const MakeFlag& make_flag) {
  return [=](Node& node) {
    Region<Word> data(node, "data");
    const std::function<bool()> raise_or_see = make_flag(node);
    if (node.rank() == 0) node.put(data.on(host), 1);
    if (node.rank() == 0 && fences) node.global_fence();
    if (raise_or_see() && node.rank() == 1) expect(node.read(data.on(host)) == 1);
  };
}

/// Rank 0 calls `raise` on a T, and the others `see`.
template <class T, class Raise, class See, class... Options>
auto flag(Raise raise, See see, const Options&... options) {
  return [=](Node& node) -> std::function<bool()> {
    return [=, &node, it = std::make_shared<T>(node, "flag", options...)] {
      if (node.rank() != 0) return see(*it);
      raise(*it);
      return true;
    };
  };
}

void publish_one(auto& variable) {
  variable.store(1);
  variable.broadcast();
}

TEST(SpecifiedVariables, AValueFollowsOnlyThePutsToItsReader) {
  const auto owned = flag<OwnedVar<int>>([](auto& it) { publish_one(it); },
                                         [](auto& it) { return it.load() == 1; });
  const auto table = flag<StateTable<int>>([](auto& it) { publish_one(it); },
                                           [](auto& it) { return it.load(0) == 1; });
  expect_holds(announces_a_put(1, false, owned), 3);
  expect_holds(announces_a_put(1, false, table), 3);
  expect_not_promised(announces_a_put(2, false, owned), 3);
  expect_not_promised(announces_a_put(2, false, table), 3);
}

/// An OwnedVar that puts its value as it is.
class TearingVar {
 public:
  TearingVar(Node& node, std::string_view name)
      : object_(node, name, "TearingVar"), copy_(object_, "copy") {}

  [[nodiscard]] Pair load() const {
    const Call call(object_, "load", Where::current());
    if (call.is_abstract()) return spec::perform(call, spec::owned_var()).value<Pair>();
    return copy_.local().load();
  }

  void publish(const Pair& value) {
    if (object_.abstract_identity() == 0) {
      object_.node().put(copy_.on(1), value);
      return;
    }
    const Where here = Where::current();
    spec::perform(Call(object_, "store", here), spec::owned_var(), {spec::encode(value)});
    spec::perform(Call(object_, "broadcast", here), spec::owned_var(), {spec::word_for({0, 1})});
  }

 private:
  Object object_;
  Region<Pair> copy_;
};

TEST(SpecifiedVariables, AnOwnedVarThatTearsIsRefuted) {
  const auto publish = [](TearingVar& it) { it.publish({1, 1}); };
  const auto load = [](TearingVar& it) {
    const Pair seen = it.load();
    return seen[0] + seen[1];
  };
  const spec::VerifyReport report = spec::verify(
      spec::subject<TearingVar>({{"publish", publish, {0}}, {"load", load, {1}}}), {.nodes = 2});
  EXPECT_EQ(report.verdict, Verdict::kViolation);
  EXPECT_THAT(to_string(report), HasSubstr("load returns 1"));
}

// Atomics, and the group.

/// The code happens to use the put's queue pair, so only the specification shows the mistake.
template <class MakeFlag>
void expect_to_need_a_fence(const MakeFlag& make_flag) {
  EXPECT_EQ(check({}, announces_a_put(1, false, make_flag)).verdict, Verdict::kVerified);
  expect_not_promised(announces_a_put(1, false, make_flag));
  expect_holds(announces_a_put(1, true, make_flag));
}

TEST(SpecifiedAtomics, AnAtomicAnnouncesNoRawPut) {
  expect_to_need_a_fence(flag<Atomic>([](Atomic& it) { it.store(1); },
                                      [](Atomic& it) { return it.load() == 1; },
                                      AtomicOptions{.home = 1}));
}

TEST(SpecifiedAtomics, AnScRegionAnnouncesNoRawPut) {
  expect_to_need_a_fence(flag<ScRegion<int>>([](auto& it) { it.write({1}, 1); },
                                             [](auto& it) { return it.read({1}) == 1; }));
}

TEST(SpecifiedAtomics, ARecordAnnouncesNoRawPut) {
  expect_to_need_a_fence(flag<Versioned<int>>([](auto& it) { it.write(1); },
                                              [](auto& it) { return it.read().value == 1; },
                                              VersionedOptions{.home = 1}));
}

TEST(SpecifiedGroup, ACallIsNoFence) {
  const auto meet = [](Group& it) { return it.broadcast(1, 0) == 1; };
  expect_to_need_a_fence(flag<Group>(meet, meet));
}

TEST(SpecifiedAtomics, AllOfThemTogetherAreSequentiallyConsistent) {
  expect_holds([](Node& node) {
    Versioned<int> left(node, "left");
    ScRegion<Pair> right(node, "right");
    Atomic entered(node, "entered");
    if (node.rank() == 0) left.write(1);
    if (node.rank() == 1) expect(right.compare_swap({}, {}, {1, 1}) == Pair{});
    const bool is_alone = node.rank() == 0 ? right.read({}) == Pair{} : left.read().value == 0;
    if (is_alone) expect(entered.fetch_add(1) == 0);
  });
}

Client tries_to_read(bool meets_an_update) {
  return [=](Node& node) {
    Versioned<Pair> record(node, "record");
    if (node.rank() == 0 && meets_an_update) record.write({1, 1});
    expect(record.try_read().has_value());
  };
}

TEST(SpecifiedAtomics, AReadFailsOnlyIfItMeetsAnUpdate) {
  expect_holds(tries_to_read(false));
  expect_not_promised(tries_to_read(true));
}

TEST(SpecifiedAtomics, AChangeThatThrowsLeavesTheValue) {
  const auto client = [](Node& node) {
    Versioned<int> record(node, "record");
    expect_to_throw<UsageError>([&] {
      record.update([&](int& value) {
        value = 7;
        record.write(8);
      });
    });
    const auto [value, version] = record.read();
    expect(value == 0 && version == 1);
  };
  expect_holds(client, 1);
}

TEST(SpecifiedGroup, CallsThatDifferThrowAndLeaveItUsable) {
  expect_holds([](Node& node) {
    Group group(node, "group");
    expect_to_throw<UsageError>([&] { return group.broadcast(1, node.rank()); });
    expect(group.all_reduce(node.rank() + 1, Sum()) == 3);
  });
}

TEST(SpecifiedObjects, StillCheckTheirArguments) {
  expect_holds([](Node& node) {
    OwnedVar<int> owned(node, "owned");
    StateTable<int> table(node, "table");
    ScRegion<int> region(node, "region");
    if (node.rank() == 0) return;
    expect_to_throw<UsageError>([&] { owned.store(1); });
    expect_to_throw<UsageError>([&] { return table.load(2); });
    expect_to_throw<UsageError>([&] { table.broadcast({2}); });
    expect_to_throw<Error>([&] { return region.read({0, 1}); });
  });
}

}  // namespace
}  // namespace farside::testing
