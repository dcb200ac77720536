#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "objects/memory/allocator/pool.hpp"

namespace farside::allocator {

/// The free runs that a search is for.
struct RunQuery {
  std::size_t shortest = 1;
  std::size_t longest = SIZE_MAX;  ///< The search stops at a longer one, which is cut to this.
  std::size_t from_word = 0;
};

/// One thread's access to the bitmap of a host's taken granules, which only remote atomics change.
/// Neighbouring free granules are one run, whoever freed them. A search leaves a summary of each
/// page that it reads, so that later searches can pass over crowded pages: a full host costs a few
/// gets at any size.
class FreeMap {
 public:
  /// What the first and the last word of an extent are thought to hold.
  struct Edges {
    Word first = 0;
    Word last = 0;
  };

  FreeMap(const Pool& pool, Rank host);

  /// Receives a free run, and perhaps some words of the map, starting with the run's first word.
  using Accept = std::function<bool(Extent run, std::span<const Word> words)>;

  /// Shows `accept` the runs in ascending order, until it returns true. It takes nothing.
  void search(RunQuery query, const Accept& accept);

  /// Takes all of `run` or nothing. A right guess saves a round trip, and a wrong one is corrected.
  [[nodiscard]] bool claim(Extent run, Edges& guess);

  /// Frees the extents. Others can take them once this thread has passed a global fence.
  void release(std::span<const Extent> extents);

  /// Makes searches read every page, since a thread that died in `release` leaves a stale summary.
  void invalidate_summaries();

  [[nodiscard]] bool is_free(Extent extent) const;
  void read(std::span<Word> to, std::size_t first_word) const;

 private:
  struct PageSummary;

  static bool rules_out(std::span<const PageSummary> summaries, std::size_t page,
                        std::size_t granules);
  void update_summary(std::size_t page, PageSummary old, std::size_t longest, bool ends_free);
  void invalidate_summary(std::size_t page);
  bool claim_word(std::size_t word, Word mask, Word& guess);
  bool claim_words(std::size_t first, std::size_t end, std::vector<Extent>& won);

  Node& node_;
  RemoteSpan<Word> bits_;
  RemoteSpan<Word> summaries_;
  std::size_t granules_;
  std::size_t page_words_;
  std::vector<bool>
      is_stale_;          ///< During a release: the pages whose summaries it has yet to change.
  Buffer<Word> discard_;  ///< Receives the results that nobody reads.
  std::optional<Buffer<Word>> results_;  ///< Receives the results of a long claim's swaps.
};

}  // namespace farside::allocator
