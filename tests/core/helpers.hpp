#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "support/jobs.hpp"

namespace farside::testing {

/// A barrier made of core calls alone. All that a thread posted before `sync` has taken effect
/// when any node leaves it.
class CoreBarrier {
 public:
  explicit CoreBarrier(Node& node)
      : node_(node), rounds_(node, "barrier", static_cast<std::size_t>(node.size())) {}

  void sync() {
    node_.global_fence();
    ++round_;
    for (Rank peer = 0; peer < node_.size(); ++peer) {
      node_.put(rounds_.on(peer, static_cast<std::size_t>(node_.rank())), round_);
    }
    for (std::size_t peer = 0; peer < rounds_.size(); ++peer) {
      node_.await([&] { return rounds_.local(peer).load() >= round_; });
    }
  }

 private:
  Node& node_;
  Region<Word> rounds_;
  Word round_ = 0;
};

inline Rank next_rank(const Node& node) { return (node.rank() + 1) % node.size(); }

inline void await_value(Node& node, Local<Word> word, Word value) {
  node.await([&] { return word.load() == value; });
}

inline Deadline in_ms(int milliseconds) {
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
}

using Phrases = std::initializer_list<std::string_view>;

inline ::testing::AssertionResult mentions(std::string_view message, Phrases phrases) {
  for (const std::string_view phrase : phrases) {
    if (message.find(phrase) == std::string_view::npos) {
      return ::testing::AssertionFailure() << '"' << phrase << "\" is not in: " << message;
    }
  }
  return ::testing::AssertionSuccess();
}

/// Succeeds if `action` throws an E whose message has all the phrases.
template <class E = UsageError>
::testing::AssertionResult refuses(const std::function<void()>& action, Phrases phrases) {
  try {
    action();
  } catch (const E& error) {
    return mentions(error.what(), phrases);
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

template <class T>
bool all_equal(LocalSpan<T> elements, T value) {
  const std::span<T> view = elements.view();
  return std::all_of(view.begin(), view.end(), [&](T element) { return element == value; });
}

}  // namespace farside::testing
