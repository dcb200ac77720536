#include "base/numa.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "base/system.hpp"
#include "support/jobs.hpp"

#ifdef FARSIDE_HAVE_HWLOC
namespace farside::testing {
namespace {

/// Asks the kernel about the page at `address`: its policy or, with MPOL_F_NODE, its NUMA node.
int ask_about_page(const void* address, int flags) {
  int answer = -1;
  syscall(SYS_get_mempolicy, &answer, nullptr, 0, address, MPOL_F_ADDR | flags);
  return answer;
}

/// Moves the calling thread, and returns its NUMA node.
int move_to_cpu(int cpu) {
  cpu_set_t cpus = {};
  CPU_SET(cpu, &cpus);
  EXPECT_EQ(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
  unsigned numa_node = 0;
  getcpu(nullptr, &numa_node);
  return static_cast<int>(numa_node);
}

TEST(Numa, AWishReachesTheKernel) {
  const int local = 0;
  if (ask_about_page(&local, 0) != MPOL_DEFAULT) GTEST_SKIP() << "memory policies are not ours";
  for (const std::string wish : {"any", "user", "nic"}) {
    const auto body = [&](Node& node) {
      const Region<Word> words(node, "words");
      EXPECT_EQ(ask_about_page(words.local_span().view().data(), 0) == MPOL_DEFAULT, wish == "any");
    };
    run_nodes(1, body, {.numa = wish});
  }
}

TEST(Numa, MemoryIsNearItsUserWhoeverTouchesItFirst) {
  if (!base::has_several_numa_nodes() || !base::environment("SOFTROCE_RANK")) {
    GTEST_SKIP() << "it needs a guest whose CPUs 0 and 1 are NUMA nodes";
  }
  const auto body = [](Node& node) {
    for (const int cpu : {0, 1, 0}) {
      const int near = move_to_cpu(cpu);
      const Region<Word> words(node, "words", 4096);
      ASSERT_NE(move_to_cpu(1 - cpu), near);
      words.local(4000).store(1);
      EXPECT_EQ(ask_about_page(&words.local_span().view()[4000], MPOL_F_NODE), near);
    }
  };
  for (const std::string_view fabric : fabric_names()) {
    run_nodes(1, body, {.fabric = std::string(fabric)});
  }
}

TEST(Numa, MemoryIsNearTheNicOfADescribedMachine) {
  setenv("HWLOC_XMLFILE", FARSIDE_SOURCE_DIR "/tests/base/two_sockets.xml", 1);
  EXPECT_EQ(base::NumaPolicy("nic", "mlx5_0").choose(), 0U);
  EXPECT_EQ(base::NumaPolicy("nic", "mlx5_1").choose(), 1U);
  EXPECT_EQ(base::NumaPolicy("any", "mlx5_1").choose(), std::nullopt);
  const base::NumaMap map(true);
  EXPECT_EQ(map.node_of_device("rxe0"), std::nullopt);
  EXPECT_EQ(map.node_of_device("absent"), std::nullopt);
  unsetenv("HWLOC_XMLFILE");
}

TEST(Numa, AnUnknownWishIsRefused) {
  EXPECT_THAT(thrown<UsageError>([] { const Job job({.size = 1, .numa = "near"}); }),
              ::testing::HasSubstr("\"near\" is no place for memory"));
}

}  // namespace
}  // namespace farside::testing
#endif
