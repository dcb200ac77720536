// Shows that the objects have no needless fence or wait. Each is left out in turn, which makes a
// mutant, and a check must then refute the object, unless a comment above the call says why not.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

#include "farside/expect.hpp"
#include "farside/region.hpp"
#include "spec/mutants/sites.hpp"
#include "spec/mutants/trials.hpp"
#include "spec/shipped/catalogue.hpp"

namespace farside::testing {
namespace {

using checker::FenceMutation;
using checker::Ordering;
using ::testing::HasSubstr;

/// A mutant that is expected to survive would run every slow case, so it runs only the quick ones.
MutantResult result_without(const Site& site) {
  bool is_reached = false;
  std::set<std::string> unknown;
  const FenceMutation mutation([&](Ordering call, Where where) {
    if (!is_in_objects(where)) return false;
    if (site.is(call, where)) return is_reached = true;
    if (std::ranges::none_of(shipped_sites(), [&](const Site& it) { return it.is(call, where); })) {
      unknown.insert(where.file_name() + (":" + std::to_string(where.line())));
    }
    return false;
  });
  const bool is_refuted = std::ranges::any_of(trials_of(site), [&](const Trial& trial) {
    if (!trial.is_quick && site.expected != MutantResult::kRefuted) return false;
    const spec::VerifyReport report = trial.verify();
    EXPECT_NE(report.verdict, Verdict::kIncomplete) << to_string(report);
    if (report.violation) std::cout << report.violation->message << '\n';
    return report.verdict == Verdict::kViolation;
  });
  EXPECT_THAT(unknown, ::testing::IsEmpty()) << "the scan of the source misses these";
  if (!is_reached) return MutantResult::kUnreached;
  return is_refuted ? MutantResult::kRefuted : MutantResult::kUnneeded;
}

class Mutants : public ::testing::TestWithParam<Site> {};

TEST_P(Mutants, AreRefutedOrExplained) {
  const MutantResult result = result_without(GetParam());
  std::cout << GetParam() << ": " << result << '\n';
  EXPECT_EQ(result, GetParam().expected)
      << "add a case that needs it, remove it, or correct the comment above it (see sites.hpp)";
}

INSTANTIATE_TEST_SUITE_P(Shipped, Mutants, ::testing::ValuesIn(shipped_sites()),
                         [](const ::testing::TestParamInfo<Site>& each) {
                           return std::filesystem::path(each.param.file).stem().string() + "_" +
                                  std::to_string(each.param.first_line);
                         });

TEST(NamedMutants, ABarrierWithoutItsGlobalFenceIsRefuted) {
  const FenceMutation mutation([](Ordering call, Where where) {
    return call == Ordering::kGlobalFence && is_in_objects(where);
  });
  const spec::Case barrier = spec::barrier_cases().front();
  const spec::VerifyReport report = spec::verify(barrier.subject, barrier.bound);
  EXPECT_EQ(report.verdict, Verdict::kViolation);
  EXPECT_THAT(to_string(report), HasSubstr("the specification promises"));
}

/// No shipped object has one.
TEST(NamedMutants, AFlushCanBeLeftOutToo) {
  const auto flushed_put = [](Node& node) {
    const Region<Word> word(node, "word");
    node.put(word.on(0), 1);
    node.wait(node.flush());
    expect(word.local().load() == 1);
  };
  EXPECT_EQ(check({.nodes = 1}, flushed_put).verdict, Verdict::kVerified);
  const FenceMutation mutation([](Ordering call, Where) { return call == Ordering::kFlush; });
  EXPECT_EQ(check({.nodes = 1}, flushed_put).verdict, Verdict::kViolation);
}

TEST(NamedMutants, KvStorePassesItsTrialsAsShipped) {
  EXPECT_EQ(verify_puts().verdict, Verdict::kVerified);
  EXPECT_EQ(verify_get_many().verdict, Verdict::kVerified);
}

TEST(NamedMutants, FinalCheckPassesItsTrialAsShipped) {
  EXPECT_EQ(verify_final_check().verdict, Verdict::kVerified);
}

TEST(ScanForMutants, FindsCallsWithTheirLinesOwnersAndMarkers) {
  const std::vector<Site> sites = sites_in("a.cpp", R"(std::size_t Lock::enter() {
  // No case needs it: it is there for speed,
  // unlike node.flush().
  node.wait(work);
  node.await(
      [&] { return done(); });
  node.global_fence(where);
})");
  ASSERT_EQ(sites.size(), 2U);
  EXPECT_EQ(sites[0].owner, "Lock");
  EXPECT_EQ(sites[0].call, Ordering::kWait);
  EXPECT_EQ(sites[0].expected, MutantResult::kUnneeded);
  EXPECT_EQ(sites[1].first_line, 5U);
  EXPECT_EQ(sites[1].last_line, 6U);
  EXPECT_EQ(sites[1].expected, MutantResult::kRefuted);
}

}  // namespace
}  // namespace farside::testing
