// Memory at sizes that only shared memory can afford in a test.

#include <unistd.h>

#include <fstream>
#include <set>

#include "base/system.hpp"
#include "core/helpers.hpp"
#include "support/command.hpp"

namespace farside::testing {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

std::size_t resident_bytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * base::page_size();
}

TEST(ShmMemory, ATransferMayExceedTwoGiB) {
  constexpr std::size_t kWords = (2048 + 1) * kMiB / sizeof(Word);
  if (base::available_memory() < 6144 * kMiB) GTEST_SKIP() << "needs 6 GiB of free memory";
  const auto body = [](Node& node) {
    const Region<Word> far(node, "far", kWords);
    const base::Mapping source(kWords * sizeof(Word));  // untouched pages cost nothing
    const std::span<Word> words(reinterpret_cast<Word*>(source.data()), kWords);
    for (const Word index : {Word{0}, kWords / 2, kWords - 1}) words[index] = index + 1;
    node.put(far.span_on(0), words);
    for (const Word index : {Word{0}, kWords / 2, kWords - 1}) {
      EXPECT_EQ(node.read(far.on(0, index)), index + 1);
    }
    EXPECT_EQ(node.counters().bytes_put, kWords * sizeof(Word));
  };
  run_nodes(1, body, {.fabric = "shm"});
}

TEST(ShmMemory, RegionsThatComeAndGoReuseTheirMemory) {
  const auto body = [](Node& node) {
    std::set<const std::byte*> addresses;
    for (int round = 0; round < 300; ++round) {
      const Region<Word> scratch(node, "scratch", 1000);
      node.put(scratch.on(next_rank(node)), 1);
      addresses.insert(scratch.local().place().address);
    }
    EXPECT_LT(addresses.size(), 30U);
  };
  run_nodes(2, body, {.fabric = "shm"});
}

TEST(ShmMemory, ALargeRegionGoesBackToTheSystem) {
  const auto body = [](Node& node) {
    std::size_t peak = 0;
    {
      const Region<char> big(node, "big", 64 * kMiB);
      const std::span<char> bytes = big.local_span().view();
      std::fill(bytes.begin(), bytes.end(), 'x');
      peak = resident_bytes();
    }
    EXPECT_TRUE(
        node.await_until(in_ms(10'000), [&] { return resident_bytes() < peak - 48 * kMiB; }));
  };
  run_nodes(1, body, {.fabric = "shm"});
}

TEST(ShmMemory, ALargeJobMapsAPeersMemoryOnFirstUse) {
  constexpr Rank kSize = 20;
  const auto mappings = [] {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) {
      if (line.find("memfd:farside") != std::string::npos) ++count;
    }
    return count;
  };
  const auto body = [&](Node& node) {
    const Region<Word> word(node, "word");
    node.put(word.on(next_rank(node)), 7);
    node.await([&] { return word.local().load() == 7; });
    EXPECT_LE(mappings(), 3 * kSize);
  };
  run_nodes(kSize, body, {.fabric = "shm"});
}

TEST(ShmMemory, AJobLeavesNoFileOpenHoweverItEnds) {
  const std::ptrdiff_t before = open_files();
  for (const bool fails : {false, true}) {
    const auto body = [&](Node& node) {
      const Region<Word> word(node, "word");
      if (fails && node.rank() == 1) throw std::range_error("out of cheese");
    };
    EXPECT_EQ(errors_of(3, body, {.fabric = "shm"})[1].empty(), !fails);
    EXPECT_EQ(open_files(), before);
  }
}

}  // namespace
}  // namespace farside::testing
