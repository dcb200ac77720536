// A blocked thread sleeps, and every kind of write wakes it.

#include <array>
#include <atomic>
#include <thread>

#include "base/sleepers.hpp"
#include "core/helpers.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using detail::Sleepers;

Sleepers& sleepers_of(Local<Word> word) {
  return *detail::Registration::of(word.place().key)->sleepers;
}

TEST(Sleeping, EveryWriteOfTheCpuWakes) {
  run_nodes(1, [](Node& node) {
    const Buffer<Word> words(node, 4);
    const Local<Word> word = words.local();
    Sleepers& sleepers = sleepers_of(word);
    for (const std::function<void()>& write : std::initializer_list<std::function<void()>>{
             [&] { word.store(1); }, [&] { word.fetch_add(1); }, [&] { word.compare_swap(2, 3); },
             [&] { words.local_span().as<char>()[9].store('x'); },
             [&] { words.local_span().store(std::array<Word, 4>{}); }}) {
      const base::Subscription subscription(sleepers, sleepers.for_any_write);
      EXPECT_FALSE(subscription.sleep(0s));
      write();
      EXPECT_TRUE(subscription.sleep(0s));
    }
  });
}

TEST(Sleeping, EveryWriteOfAPeerWakes) {
  std::atomic<int> subscribed = 0;
  run_nodes(2, [&](Node& node) {
    if (node.fabric() == "verbs") GTEST_SKIP() << "a card's writes wake nobody";
    const Region<Word> words(node, "words", 64);
    const RemoteSpan<Word> far = words.span_on(0);
    int step = 0;
    for (const std::function<void()>& write : std::initializer_list<std::function<void()>>{
             [&] { node.put(far[0], 1); }, [&] { node.fetch_add(far[0], 1); },
             [&] { node.compare_swap(far[0], 2, 3); },
             [&] { node.fetch_add(words.local(), far[0], 1); },
             [&] { node.put(far, std::array<Word, 2>{}); },
             [&] { node.put(far, std::array<Word, 64>{}); },
             [&] { node.put(far, words.local_span()); }}) {
      ++step;
      if (node.rank() == 0) {
        Sleepers& sleepers = sleepers_of(words.local());
        const base::Subscription subscription(sleepers, sleepers.for_any_write);
        subscribed = step;
        EXPECT_TRUE(subscription.sleep(30s)) << "write " << step;
      } else {
        while (subscribed < step) std::this_thread::yield();
        write();
        node.global_fence();
      }
    }
  });
}

TEST(Sleeping, AValueWakesOnlyThoseThatWaitForIt) {
  run_nodes(1, [](Node& node) {
    const Buffer<Word> word(node);
    Sleepers& sleepers = sleepers_of(word.local());
    const base::Subscription next(sleepers, sleepers.for_value[5]);
    const base::Subscription later(sleepers, sleepers.for_value[6]);
    word.local().store(Sleepers::kValues + 5);
    EXPECT_TRUE(next.sleep(0s));
    EXPECT_FALSE(later.sleep(0s));
  });
}

TEST(Sleeping, ALongWaitLooksSeldom) {
  run_nodes(1, [](Node& node) {
    if (node.fabric() == "verbs") GTEST_SKIP() << "a card's writes wake nobody";
    const Deadline late = in_ms(200);
    int late_attempts = 0;
    const auto never = [&] {
      late_attempts += Deadline::clock::now() > late ? 1 : 0;
      return false;
    };
    EXPECT_FALSE(node.await_until(late + 200ms, never));
    EXPECT_LT(late_attempts, 50);
  });
}

}  // namespace
}  // namespace farside::testing
