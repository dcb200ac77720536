#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iostream>

#include "farside/objects/barrier.hpp"
#include "farside/objects/locks.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/verify.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

template <class Lock>
spec::VerifyReport verify_lock(const spec::Specification* against = nullptr) {
  const spec::Subject subject = spec::subject<Lock>(
      {{"lock", [](Lock& lock) { lock.lock(); }}, {"unlock", [](Lock& lock) { lock.unlock(); }}});
  return spec::verify(subject, {.alike = {1, 2}, .against = against});
}

void expect_verified(const spec::VerifyReport& report) {
  EXPECT_EQ(report.verdict, Verdict::kVerified) << to_string(report);
  std::cout << to_string(report);
}

void expect_broken_promise(const spec::VerifyReport& report) {
  ASSERT_EQ(report.verdict, Verdict::kViolation) << to_string(report);
  EXPECT_THAT(to_string(report), HasSubstr("the specification promises"));
  std::cout << to_string(report);
}

TEST(Verify, EachLockKeepsItsOwnPromise) {
  expect_verified(verify_lock<WeakLock>());
  expect_verified(verify_lock<NodeLock>());
  expect_verified(verify_lock<StrongLock>());
}

TEST(Verify, AStrongLockIsANodeLock) {
  expect_verified(verify_lock<StrongLock>(&spec::node_lock()));
}

TEST(Verify, AWeakLockIsNoNodeLock) {
  expect_broken_promise(verify_lock<WeakLock>(&spec::node_lock()));
}

TEST(Verify, ANodeLockIsNoStrongLock) {
  expect_broken_promise(verify_lock<NodeLock>(&spec::strong_lock()));
}

TEST(Verify, TheBarrierKeepsItsPromise) {
  expect_verified(spec::verify(
      spec::subject<Barrier>({{"arrive", [](Barrier& barrier) { barrier.arrive_and_wait(); }}})));
}

}  // namespace
}  // namespace farside::testing
