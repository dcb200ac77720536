#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "farside/detail/prefetch.hpp"
#include "farside/local.hpp"
#include "objects/stores/range/entry.hpp"
#include "objects/stores/range/layout.hpp"

namespace farside::range {

/// How much of a run is loaded or stored at a time, so that merging stays in the cache.
inline constexpr std::size_t kChunkBytes = std::size_t{16} << 10;

/// Large runs are not in the cache. Asking for two lines with each entry brings in the next chunk
/// while this one is merged.
inline void prefetch_entry(LocalSpan<std::byte> run, std::size_t offset) {
  detail::prefetch_for_load(run, offset);
  detail::prefetch_for_load(run, offset + 64);
}

/// A merge has a cursor for one write, one for the log, and one for each run.
inline constexpr std::size_t kMaxCursors = 2 + kMaxLevels;

/// Walks sorted entries.
class Cursor {
 public:
  explicit Cursor(std::string_view entries) : rest_(entries) { settle(); }

  /// Streams entries from network memory through `buffer`.
  Cursor(LocalSpan<std::byte> entries, std::string& buffer) : unread_(entries), buffer_(&buffer) {
    settle();
  }

  [[nodiscard]] bool is_done() const { return rest_.empty(); }

  // These are valid until `next`.
  [[nodiscard]] Entry entry() const { return Entry(rest_.data()); }
  [[nodiscard]] std::string_view key() const { return key_; }

  void next() {
    rest_.remove_prefix(entry().size());
    if (!unread_.empty()) prefetch_entry(unread_, kChunkBytes - rest_.size());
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
    const std::size_t start = words_for(kept) * sizeof(Word);  // so that the copy is aligned
    buffer_->replace(0, buffer_->size() - kept, start - kept, '\0');
    buffer_->resize(start + more);
    unread_.load(writable(buffer_->data() + start, more));
    unread_ = unread_.subspan(more, unread_.size() - more);
    rest_ = std::string_view(*buffer_).substr(start - kept);
  }

  std::string_view rest_;
  std::string_view key_;
  LocalSpan<std::byte> unread_;
  std::string* buffer_ = nullptr;
};

/// Moves the first cursor to its place among the others, whose keys are strictly ascending, or
/// drops it if it is done. Of two at one key, the older (at the higher address) steps over its
/// entry.
[[gnu::always_inline]] inline std::span<Cursor*> sink_first(std::span<Cursor*> queue) {
  auto it = queue.begin();
  while (!it[0]->is_done()) {
    if (it + 1 == queue.end()) return queue;
    const int order = compare(it[0]->key(), it[1]->key());
    if (order < 0) return queue;
    if (order > 0 || it[0] > it[1]) std::swap(it[0], it[1]);
    ++it;
    if (order == 0) it[0]->next();
  }
  std::shift_left(it, queue.end(), 1);
  return queue.first(queue.size() - 1);
}

/// Calls `take` with the newest entry of each key, tombstones included, in ascending order and for
/// as long as it returns true. A streak from one cursor costs one comparison an entry.
template <class Take>
void merge(std::span<Cursor> newest_first, Take take) {
  std::array<Cursor*, kMaxCursors> room{};
  std::span<Cursor*> queue;
  for (Cursor& each : newest_first) {
    std::shift_right(room.begin(), room.end(), 1);
    room[0] = &each;
    queue = sink_first(std::span(room).first(queue.size() + 1));
  }
  for (; !queue.empty(); queue = sink_first(queue)) {
    Cursor& first = *queue[0];
    const Cursor* second = queue.size() > 1 ? queue[1] : nullptr;
    do {
      if (!take(first.entry())) return;
      first.next();
    } while (!first.is_done() && (second == nullptr || precedes(first.key(), second->key())));
  }
}

}  // namespace farside::range
