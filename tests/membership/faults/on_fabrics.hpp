#pragma once

#include <gtest/gtest.h>

#include "membership/faults/cluster.hpp"

namespace farside::testing {

/// A test whose parameter is a fabric. It is skipped where that cannot be had.
class OnFabric : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const auto why = Cluster::obstacle(GetParam())) GTEST_SKIP() << *why;
  }
};

}  // namespace farside::testing

#define FARSIDE_ON_FABRICS(suite, fabrics)                          \
  INSTANTIATE_TEST_SUITE_P(On, suite, ::testing::ValuesIn(fabrics), \
                           [](const auto& fabric) { return fabric.param; })
