#include "farside/detail/signals.hpp"

#include "core/lane.hpp"

namespace farside::detail {
namespace {

/// A point in the history of one attachment.
struct Mark {
  std::uint32_t owner = 0;
  std::uint64_t operations = 0;

  friend bool operator==(const Mark&, const Mark&) = default;
};

thread_local Mark last_signals;

Mark present_of(const core::Lane& lane) {
  Mark mark = {.owner = lane.owner};
  for (const Traffic& sent : lane.traffic) {
    mark.operations += sent.word_puts.value() + sent.other_puts.value() + sent.word_gets.value() +
                       sent.other_gets.value() + sent.atomics.value();
  }
  return mark;
}

}  // namespace

// The checker's lanes are never open.

void mark_signals_slowly(const Node& node) noexcept {
  if (const core::Lane* lane = core::open_lane(node)) last_signals = present_of(*lane);
}

bool has_only_signalled_slowly(const Node& node) noexcept {
  const core::Lane* lane = core::open_lane(node);
  return lane != nullptr && present_of(*lane) == last_signals;
}

}  // namespace farside::detail
