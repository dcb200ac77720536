// Seeded random operations, against plain arrays.

#include <array>
#include <random>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

constexpr Rank kNodes = 3;
constexpr std::size_t kSliceWords = 300;

/// Drives one node's slice of every host's memory. It orders operations only where the memory
/// model does not, so a fabric that reorders more gives a wrong value.
class Driver {
 public:
  Driver(Node& node, const Region<Word>& region, Word seed)
      : node_(node), region_(region), scratch_(node, kSliceWords), random_(seed) {}

  void step() {
    const auto peer = static_cast<Rank>(below(kNodes));
    const std::size_t first = below(kSliceWords);
    const std::size_t count = below(below(4) == 0 ? kSliceWords - first : 1) + 1;
    const RemoteSpan<Word> far = slice(peer).subspan(first, count);
    const std::span<Word> model = std::span(model_[static_cast<Word>(peer)]).subspan(first, count);
    switch (below(6)) {
      case 0:
        node_.put(far, scramble(model));
        break;
      case 1:
        scratch_.local_span().store(scramble(model));
        node_.wait(node_.put(far, scratch_.local_span().subspan(0, count)));
        break;
      case 2:
        get_then_overwrite(far, model);
        break;
      case 3:
        add(far[0], model[0]);
        break;
      case 4:
        compare_swap(far[0], model[0]);
        break;
      default:
        EXPECT_EQ(node_.read(far[0]), model[0]);
    }
  }

  void compare_all() {
    for (Rank peer = 0; peer < kNodes; ++peer) {
      std::array<Word, kSliceWords> seen{};
      node_.read(seen, slice(peer));
      EXPECT_TRUE(seen == model_[static_cast<Word>(peer)]) << "on rank " << peer;
    }
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  [[nodiscard]] RemoteSpan<Word> slice(Rank peer) const {
    return region_.span_on(peer).subspan(static_cast<Word>(node_.rank()) * kSliceWords,
                                         kSliceWords);
  }

  std::span<const Word> scramble(std::span<Word> model) {
    for (Word& word : model) word = random_();
    return model;
  }

  void get_then_overwrite(RemoteSpan<Word> far, std::span<Word> model) {
    const std::vector<Word> expected(model.begin(), model.end());
    const Work get = node_.get(scratch_.local_span(), far);
    node_.remote_fence(far.rank());  // or the put could overtake the get
    node_.put(far, scramble(model));
    node_.wait(get);
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), scratch_.local_span().view().begin()));
  }

  void add(Remote<Word> far, Word& model) {
    const Word n = random_();
    node_.fetch_add(scratch_.local(), far, n);
    node_.wait(node_.get(scratch_.local(1), far) | node_.flush(far.rank()));
    EXPECT_EQ(scratch_.local(0).load(), model);
    EXPECT_EQ(scratch_.local(1).load(), model += n);
  }

  void compare_swap(Remote<Word> far, Word& model) {
    const Word expected = model + below(2);
    const Word desired = random_();
    EXPECT_EQ(node_.compare_swap(far, expected, desired), model);
    if (expected == model) model = desired;
  }

  Node& node_;
  const Region<Word>& region_;
  Buffer<Word> scratch_;
  std::mt19937_64 random_;
  std::array<std::array<Word, kSliceWords>, kNodes> model_{};
};

TEST(Model, RandomOperationsMatchPlainArrays) {
  run_nodes(kNodes, [](Node& node) {
    const Region<Word> region(node, "region", kNodes * kSliceWords);
    Driver driver(node, region, static_cast<Word>(node.rank()));
    for (int step = scaled(30'000); step > 0 && !::testing::Test::HasFailure(); --step) {
      driver.step();
    }
    driver.compare_all();
  });
}

TEST(Model, BuffersThatComeAndGoNeverOverlapAndStartZeroed) {
  run_nodes(1, [](Node& node) {
    std::seed_seq seed{1};
    std::mt19937_64 random(seed);
    std::vector<Buffer<Word>> live;
    for (Word mark = 1; mark <= 16; ++mark) live.emplace_back(node).local().store(mark);
    for (int step = 0; step < 1000; ++step) {
      const Word index = random() % live.size();
      ASSERT_TRUE(all_equal(live[index].local_span(), index + 1));
      live[index] = Buffer<Word>(node, 1 + random() % (Word{1} << random() % 16));
      ASSERT_TRUE(all_equal(live[index].local_span(), Word{0}));
      for (Word& word : live[index].local_span().view()) word = index + 1;
    }
  });
}

}  // namespace
}  // namespace farside::testing
