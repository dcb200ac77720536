#include "core/lane.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/backend.hpp"
#include "core/misuse.hpp"

namespace farside::core {

// A definition must repeat the model, or the rest of its unit calls __tls_get_addr.
[[gnu::tls_model("initial-exec")]] constinit thread_local Lane* current_lane = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<int> calls_in_progress = 0;

void Lane::use_windows(const Windows& latest) {
  if (latest.table == windows.table) return;
  windows = latest;
  for (std::size_t rank = 0; rank < traffic.size(); ++rank) traffic[rank].row = windows.row(rank);
  const bool is_copied = detail::this_thread.traffic == traffic.data();  // by `open_inline_path`
  if (is_copied) detail::this_thread.windows = windows;
}

Counters Lane::counters(Rank peer) const {
  const Traffic& sent = traffic[static_cast<std::size_t>(peer)];
  const std::uint64_t word_puts = sent.word_puts.value();
  const std::uint64_t word_gets = sent.word_gets.value();
  return endpoint->counters(peer) +
         Counters{.puts = word_puts + sent.other_puts.value(),
                  .gets = word_gets + sent.other_gets.value(),
                  .atomics = sent.atomics.value(),
                  .bytes_put = word_puts * sizeof(Word) + sent.other_bytes_put.value(),
                  .bytes_got = word_gets * sizeof(Word) + sent.other_bytes_got.value()};
}

Lane* find_lane(const Node& node) noexcept {
  Lane* lane = current_lane;
  while (lane != nullptr && lane->node != &node) lane = lane->outer;
  return lane;
}

Lane& enter_slowly(const Node& node, Where where) {
  Lane* lane = find_lane(node);
  if (lane == nullptr) {
    node.backend().check_not_forked();
    misuse(where, fmt::format("this thread is not attached to rank {}; start it with Node::spawn, "
                              "or give it a farside::Attachment",
                              node.rank()));
  }
  lane->where = where;
  node.backend().catch_up(*lane);
  if (lane->kept_error && detail::this_thread.nothrow_depth == 0) {
    std::rethrow_exception(std::exchange(lane->kept_error, nullptr));
  }
  return *lane;
}

void open_inline_path(Lane& lane) {
  if (!lane.endpoint->is_direct()) return;
  detail::ThreadState& state = detail::this_thread;
  __atomic_store_n(&state.direct, lane.node, __ATOMIC_RELAXED);
  state.windows = lane.windows;
  state.traffic = lane.traffic.data();
  state.owner = lane.owner;
  state.index = lane.index;
}

void close_inline_path(detail::ThreadState& thread) noexcept {
  __atomic_store_n(&thread.direct, nullptr, __ATOMIC_RELAXED);
}

void keep_error(Lane& lane, std::exception_ptr error) noexcept {
  if (!lane.kept_error) lane.kept_error = std::move(error);
  lane.open_to = nullptr;
  close_inline_path(detail::this_thread);
}

}  // namespace farside::core
