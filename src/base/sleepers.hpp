#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "farside/detail/sleepers.hpp"

namespace farside::base {

/// The whole of a node's `Sleepers`, of which inline code knows only the start.
struct NodeSleepers : detail::Sleepers {
  /// Has the next write call `on_write`, once. Only for memory that no other process maps.
  void watch();
  [[nodiscard]] bool is_watched() const;

  /// Runs on the writer's thread, and must not throw.
  const std::function<void(Rank)>* on_write = nullptr;
  Rank rank = 0;  ///< The argument of `on_write`.
  /// The program has a plain pointer into the node's memory, and a store through it wakes nobody.
  std::atomic<bool> has_view = false;
};

/// Lets the calling thread sleep on a futex until somebody wakes that.
class Subscription {
 public:
  explicit Subscription(std::uint32_t& futex);
  /// Makes writers wake `futex`, which is a member of `sleepers`. It may miss a write that is
  /// concurrent with its construction, but such a write is visible after `kSettleTime`.
  Subscription(detail::Sleepers& sleepers, std::uint32_t& futex);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  /// Longer than a store stays in a core's store buffer.
  static constexpr std::chrono::microseconds kSettleTime{50};

  /// False if the time ran out, or a signal came. Once it is true, the subscription is used up.
  [[nodiscard]] bool sleep(std::chrono::nanoseconds limit) const;

 private:
  detail::Sleepers* sleepers_ = nullptr;
  std::uint32_t& futex_;
  std::uint32_t armed_;
};

/// Wakes whoever has subscribed to that futex.
void wake(std::uint32_t& futex) noexcept;

/// Wakes all of `sleepers`, whatever they wait for.
void wake_all(detail::Sleepers& sleepers) noexcept;

/// A `Sleepers` that no thread ever sleeps on.
detail::Sleepers& no_sleepers();

}  // namespace farside::base
