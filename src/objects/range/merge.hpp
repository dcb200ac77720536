#pragma once

#include <span>
#include <string>
#include <string_view>

#include "farside/local.hpp"
#include "objects/range/entry.hpp"

namespace farside::range {

/// How much of a run is loaded or stored at a time, so that merging stays in the cache.
inline constexpr std::size_t kChunkBytes = std::size_t{16} << 10;

/// Walks sorted entries.
class Cursor {
 public:
  explicit Cursor(std::string_view entries) : rest_(entries) { settle(); }

  /// Streams entries from network memory through `window`.
  Cursor(LocalSpan<std::byte> entries, std::string& window) : unread_(entries), window_(&window) {
    settle();
  }

  [[nodiscard]] bool is_done() const { return rest_.empty(); }

  // These last until `next`.
  [[nodiscard]] Entry entry() const { return Entry(rest_.data()); }
  [[nodiscard]] std::string_view key() const { return key_; }

  void next() {
    rest_.remove_prefix(entry().size());
    settle();
  }

  void skip_to(std::string_view from) {
    while (!is_done() && precedes(key(), from)) next();
  }

 private:
  void settle() {
    while (!unread_.empty() &&
           (rest_.size() < Entry::kHeaderBytes || rest_.size() < entry().size())) {
      refill();
    }
    if (!is_done()) key_ = entry().key();
  }

  [[gnu::noinline]] void refill() {
    const std::size_t kept = rest_.size();
    const std::size_t more = std::min(kChunkBytes, unread_.size());
    window_->erase(0, window_->size() - kept);
    window_->resize(kept + more);
    unread_.load(writable(window_->data() + kept, more));
    unread_ = unread_.subspan(more, unread_.size() - more);
    rest_ = *window_;
  }

  std::string_view rest_;
  std::string_view key_;
  LocalSpan<std::byte> unread_;
  std::string* window_ = nullptr;
};

/// The cursors with the least key and the next, if there are so many.
struct Leaders {
  Cursor* first = nullptr;
  Cursor* second = nullptr;
};

/// Also steps over the entries that the first one hides.
inline Leaders find_leaders(std::span<Cursor> newest_first) {
  Leaders leaders;
  for (Cursor& each : newest_first) {
    if (each.is_done()) continue;
    const int order = leaders.first == nullptr ? -1 : compare(each.key(), leaders.first->key());
    if (order < 0) {
      leaders = {&each, leaders.first};
      continue;
    }
    if (order == 0) each.next();
    if (each.is_done()) continue;
    if (leaders.second == nullptr || precedes(each.key(), leaders.second->key())) {
      leaders.second = &each;
    }
  }
  return leaders;
}

/// Calls `take` with the newest entry of each key, tombstones included, in ascending order and for
/// as long as it returns true. A streak from one cursor costs one comparison an entry.
template <class Take>
void merge(std::span<Cursor> newest_first, Take take) {
  for (;;) {
    const auto [first, second] = find_leaders(newest_first);
    if (first == nullptr) return;
    do {
      if (!take(first->entry())) return;
      first->next();
    } while (!first->is_done() && (second == nullptr || precedes(first->key(), second->key())));
  }
}

}  // namespace farside::range
