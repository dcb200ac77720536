// Programs on an ScRegion have exactly the outcomes of all interleavings of their steps.

#include "farside/objects/sc_region.hpp"

#include <random>

#include "objects/sync/checked/checking.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

struct Step {
  enum Kind : std::uint8_t { kRead, kWrite, kExchange, kCompareSwap, kAdd } kind;
  int location;
  Word value = 0;
  Word expected = 0;
};
using Threads = std::vector<std::vector<Step>>;

constexpr int kX = 0;
constexpr int kY = 1;

Step reads(int location) { return {Step::kRead, location}; }
Step writes(int location, Word value) { return {Step::kWrite, location, value}; }
Step adds(int location, Word n) { return {Step::kAdd, location, n}; }
Step swaps(int location, Word from, Word to) { return {Step::kCompareSwap, location, to, from}; }

std::string register_of(std::size_t thread, std::size_t step) {
  return std::to_string(thread) + ":r" + std::to_string(step);
}

/// The reference: any thread takes its next step, on plain memory.
void interleave(const Threads& threads, const std::vector<std::size_t>& next,
                const std::array<Word, 2>& memory, const Outcome& seen, Outcomes& all) {
  bool has_ended = true;
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    if (next[thread] == threads[thread].size()) continue;
    has_ended = false;
    auto [then, after, more] = std::tuple(next, memory, seen);
    const Step& step = threads[thread][then[thread]++];
    Word& word = after.at(step.location);
    if (step.kind != Step::kWrite) more[register_of(thread, next[thread])] = word;
    if (step.kind == Step::kWrite || step.kind == Step::kExchange) word = step.value;
    if (step.kind == Step::kCompareSwap && word == step.expected) word = step.value;
    if (step.kind == Step::kAdd) word += step.value;
    interleave(threads, then, after, more, all);
  }
  if (has_ended) all.insert(seen);
}

Outcomes interleavings(const Threads& threads) {
  Outcomes all;
  interleave(threads, std::vector<std::size_t>(threads.size()), {}, {}, all);
  return all;
}

/// The shortest element that needs a record, with its number at both ends.
struct Wide {
  std::array<std::uint8_t, 9> bytes;

  Wide() = default;
  explicit Wide(Word number) : bytes{} {
    bytes.front() = bytes.back() = static_cast<std::uint8_t>(number);
  }
  explicit operator Word() const {
    expect(bytes.front() == bytes.back(), "no element is torn");
    return bytes.front();
  }
};

template <class T>
Word take(const Step& step, ScRegion<T>& memory, ScLocation at) {
  const T value(step.value);
  if (step.kind == Step::kRead) return Word(memory.read(at));
  if (step.kind == Step::kExchange) return Word(memory.exchange(at, value));
  if (step.kind == Step::kCompareSwap)
    return Word(memory.compare_swap(at, T(step.expected), value));
  if constexpr (std::integral<T>) {
    if (step.kind == Step::kAdd) return memory.fetch_add(at, value);
  }
  memory.write(at, value);
  return 0;
}

/// Threads are dealt round the nodes. x is on the last node and y on the first.
template <class T = Word>
void expect_exact(const Threads& threads, std::size_t nodes) {
  const Outcomes outcomes = verify(static_cast<Rank>(nodes), [&](Node& node) {
    ScRegion<T> memory(node, "memory", 2);
    const auto play = [&](std::size_t thread) {
      for (std::size_t i = 0; i < threads[thread].size(); ++i) {
        const Step& step = threads[thread][i];
        const ScLocation at = step.location == kX ? ScLocation{node.size() - 1} : ScLocation{0, 1};
        const Word result = take(step, memory, at);
        if (step.kind != Step::kWrite) observe(register_of(thread, i), result);
      }
    };
    const std::size_t first = node.rank();
    if (first + nodes >= threads.size()) return play(first);
    const Thread second = node.spawn([&] { play(first + nodes); });
    play(first);
  });
  EXPECT_EQ(outcomes, interleavings(threads));
}

Threads store_buffering() { return {{writes(kX, 1), reads(kY)}, {writes(kY, 1), reads(kX)}}; }

std::map<std::string, Threads> classics() {
  return {
      {"SB", store_buffering()},
      {"MP", {{writes(kX, 1), writes(kY, 1)}, {reads(kY), reads(kX)}}},
      {"LB", {{reads(kX), writes(kY, 1)}, {reads(kY), writes(kX, 1)}}},
      {"2+2W",
       {{writes(kX, 1), writes(kY, 2), reads(kY)}, {writes(kY, 1), writes(kX, 2), reads(kX)}}},
      {"CoRR", {{writes(kX, 1), writes(kX, 2)}, {reads(kX), reads(kX)}}},
      {"WRC", {{writes(kX, 1)}, {reads(kX), writes(kY, 1)}, {reads(kY), reads(kX)}}},
      {"IRIW", {{writes(kX, 1)}, {writes(kY, 1)}, {reads(kX), reads(kY)}, {reads(kY), reads(kX)}}},
      {"SB+swaps", {{swaps(kX, 0, 1), reads(kY)}, {swaps(kY, 0, 1), swaps(kX, 1, 2)}}},
  };
}

TEST(CheckedScRegion, TheReferenceForbidsWhatRawMemoryAllows) {
  const Outcome both_miss = {{"0:r1", 0}, {"1:r1", 0}};
  EXPECT_EQ(interleavings(store_buffering()).size(), 3);
  EXPECT_FALSE(interleavings(store_buffering()).contains(both_miss));
  EXPECT_TRUE(verify(2, [](Node& node) {
                const Region<Word> words(node, "words");
                node.fetch_add(words.on(1 - node.rank()), 1);
                observe(register_of(node.rank(), 1), node.read(words.on(node.rank())));
              }).contains(both_miss));
}

TEST(CheckedScRegion, ClassicTestsOnWords) {
  for (const auto& [name, threads] : classics()) {
    SCOPED_TRACE(name);
    expect_exact(threads, threads.size());
    expect_exact(threads, (threads.size() + 1) / 2);
  }
}

TEST(CheckedScRegion, ClassicTestsOnRecords) {
  for (const auto& [name, threads] : classics()) {
    SCOPED_TRACE(name);
    expect_exact<Wide>(threads, threads.size());
    expect_exact<Wide>(threads, (threads.size() + 1) / 2);
  }
}

TEST(CheckedScRegion, AddsRaceWithWrites) {
  expect_exact({{adds(kX, 1), reads(kY)}, {adds(kY, 1), adds(kX, 2)}, {writes(kX, 8), reads(kX)}},
               3);
}

Threads random_program(std::uint64_t seed, unsigned kinds) {
  std::mt19937_64 random(seed);
  Threads threads(2 + random() % 2);
  for (std::size_t step = 0; step < 6; ++step) {
    threads[step % threads.size()].push_back({static_cast<Step::Kind>(random() % kinds),
                                              static_cast<int>(random() % 2), 1 + random() % 3,
                                              random() % 3});
  }
  return threads;
}

TEST(CheckedScRegion, RandomProgramsOnWords) {
  for (std::uint64_t seed = 0; seed < seeds(40); ++seed) {
    SCOPED_TRACE(seed);
    expect_exact(random_program(seed, Step::kAdd + 1), 2);
  }
}

TEST(CheckedScRegion, RandomProgramsOnRecords) {
  for (std::uint64_t seed = 0; seed < seeds(10); ++seed) {
    SCOPED_TRACE(seed);
    expect_exact<Wide>(random_program(seed, Step::kCompareSwap + 1), 2);
  }
}

}  // namespace
}  // namespace farside::testing
