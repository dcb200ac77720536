// Every execution of small clients of KvStore, on 3 nodes. All keys share a host, their buckets and
// their fingerprint.

#include "spec/linearizability/kv_store.hpp"

#include <gtest/gtest.h>

#include <iostream>
#include <random>

#include "linearizability/requests.hpp"
#include "support/seeds.hpp"

namespace farside::spec {
namespace {

/// Fails the test on a violation or a warning.
CheckReport explore(const Client& client, std::optional<std::uint64_t> max_executions = {}) {
  const KvOptions tiny = {
      .entries_per_host = 1, .bytes_per_host = 256, .hosts = {0}, .fingerprint_bits = 0};
  CheckReport report = check_linearizable({.nodes = 3, .max_executions = max_executions},
                                          kv_store_with(tiny), client);
  for (const Warning& warning : report.warnings) ADD_FAILURE() << warning.message;
  if (report.violation) {
    std::string story;
    for (const std::string& step : report.violation->steps) story += step + '\n';
    ADD_FAILURE() << report.violation->message << "\n\n" << story;
  }
  return report;
}

void expect_linearizable(const Client& client) {
  const CheckReport report = explore(client);
  EXPECT_EQ(report.verdict, Verdict::kVerified) << report.cut_short;
  std::cout << report.executions << " executions\n";
}

TEST(KvStoreExhaustively, GetsRaceAnOverwrite) {
  expect_linearizable(
      {.before = {put("k", "old")},
       .threads = {{0, {get("k")}}, {1, {put("k", "new")}}, {2, {get("k"), get("k")}}}});
}

TEST(KvStoreExhaustively, GetsRaceAnInsert) {
  expect_linearizable({.threads = {{0, {insert("k", "a")}}, {1, {get("k")}}, {2, {get("k")}}}});
}

TEST(KvStoreExhaustively, AGetRacesTheReuseOfItsSpaceByItsKey) {
  expect_linearizable({.before = {put("k", "old")},
                       .threads = {{1, {put("k", "a"), put("k", "b")}}, {2, {get("k")}}}});
}

TEST(KvStoreExhaustively, AGetRacesAnEraseAndTheReuseOfItsSpaceByAnotherKey) {
  expect_linearizable({.before = {put("k", "old")},
                       .threads = {{1, {erase("k"), put("j", "new")}}, {2, {get("k"), get("j")}}}});
}

TEST(KvStoreExhaustively, TwoInsertsOfOneKey) {
  expect_linearizable(
      {.threads = {{1, {insert("k", "a"), get("k")}}, {2, {insert("k", "b"), get("k")}}}});
}

TEST(KvStoreExhaustively, TwoInsertsOfCollidingKeys) {
  expect_linearizable(
      {.threads = {{1, {insert("k", "a"), get("j")}}, {2, {insert("j", "b"), get("k")}}},
       .after = {get("k"), get("j")}});
}

TEST(KvStoreExhaustively, TwoInsertsRaceTheEraseOfACollidingKey) {
  expect_linearizable({.before = {put("j", "old")},
                       .threads = {{1, {erase("j"), insert("k", "a")}}, {2, {insert("k", "b")}}},
                       .after = {erase("k"), get("k")}});
}

TEST(KvStoreExhaustively, ThreeNodesMakeTwoCallsEach) {
  expect_linearizable({.before = {put("k", "old")},
                       .threads = {{0, {get("k"), get("j")}},
                                   {1, {put("k", "a"), get("j")}},
                                   {2, {insert("j", "b"), get("k")}}}});
}

TEST(KvStoreExhaustively, AGetOfSeveralWordsRacesTheirReuse) {
  expect_linearizable(
      {.before = {put("k", std::string(20, 'o'))},
       .threads = {{1, {erase("k"), put("k", std::string(20, 'n'))}}, {2, {get("k")}}}});
}

TEST(KvStoreExhaustively, TwoCompareAndSets) {
  expect_linearizable({.before = {put("k", "old")},
                       .threads = {{0, {get("k")}},
                                   {1, {compare_and_set("k", "old", "a")}},
                                   {2, {compare_and_set("k", "old", "b")}}},
                       .after = {get("k")}});
}

TEST(KvStoreExhaustively, ACompareAndSetRacesAnEraseAndAnInsert) {
  expect_linearizable(
      {.before = {put("k", "old")},
       .threads = {{1, {compare_and_set("k", "old", "a")}}, {2, {erase("k"), insert("k", "b")}}},
       .after = {get("k")}});
}

TEST(KvStoreExhaustively, TwoErasesRaceAPut) {
  expect_linearizable({.before = {put("k", "old")},
                       .threads = {{0, {erase("k")}}, {1, {erase("k")}}, {2, {put("k", "a")}}},
                       .after = {get("k")}});
}

TEST(KvStoreExhaustively, TwoThreadsOfANodePut) {
  expect_linearizable(
      {.threads = {{1, {put("k", "a")}}, {1, {put("k", "b")}}}, .after = {get("k")}});
}

// A few of these have too many executions for a test, and are explored only in part.
TEST(KvStoreExhaustively, MostRandomClientsOfTwoCallsAThread) {
  constexpr std::uint64_t kMostExecutions = 1500;
  const std::uint64_t seeds = testing::seeds(12);
  std::uint64_t verified = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto request = [&](const std::string& value) {
      return Request{static_cast<Method>(random() % 5), random() % 4 == 0 ? "j" : "k", value,
                     "old"};
    };
    const Client client{.before = {put(seed % 4 == 0 ? "j" : "k", "old")},
                        .threads = {{static_cast<Rank>(seed % 2), {request("a"), request("b")}},
                                    {2, {request("c"), request("d")}}},
                        .after = {get("k"), get("j")}};
    if (explore(client, kMostExecutions).verdict == Verdict::kVerified) ++verified;
  }
  std::cout << verified << " of " << seeds << " clients explored in full\n";
  EXPECT_GT(verified, seeds / 2);
}

}  // namespace
}  // namespace farside::spec
