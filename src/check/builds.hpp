#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/history.hpp"
#include "check/sites.hpp"

namespace farside::checker {

/// The jobs, objects and regions of one execution. The first participant to build one makes it for
/// all, so that building waits for nobody and adds no order.
class Builds {
 public:
  /// Returns a key that is the same in every execution. Throws UsageError for a name in use, or a
  /// declaration that differs from another node's. It borrows the segment, which holds a Build.
  Word join(Rank rank, const Segment& segment);
  /// Frees the name, and those of an object's parts, which its daemon may hold for longer.
  void let_go(Rank rank, Word key, const Segment& segment);
  /// Throws UsageError if a thread of `rank` may still hold the name that `segment` builds.
  void check_name(Rank rank, const Segment& segment,
                  const std::function<bool(const Segment&)>& comes_first) const;

  /// Says which participant never built what, if any.
  [[nodiscard]] std::optional<std::string> unfinished(const Sites& sites) const;
  /// Says which nodes would wait for each other, if each did nothing but its builds, in order.
  [[nodiscard]] std::optional<std::string> out_of_order(const Sites& sites) const;
  /// True if every execution is sure to have the same builds.
  [[nodiscard]] bool are_fixed() const { return unfixed_ == 0; }

  [[nodiscard]] std::size_t mark() const { return changes_.size(); }
  void undo(std::size_t mark);

 private:
  struct Entry {
    const Segment* first;
    const Build* build;
    Word key;
    Rank first_builder;
    std::vector<std::size_t>* namesakes;
    // A bit for each rank.
    Word awaited;
    Word held;
  };

  struct Arrival {
    Rank rank;
    std::size_t entry;
    const Segment* segment;
  };

  /// The state before a change to one entry.
  struct Change {
    std::size_t entry;
    Word awaited;
    Word held;
    std::size_t entries;
    std::size_t arrivals;
    std::size_t departures;
    std::size_t unfixed;
  };

  /// Call it before any change that concerns the entry, which may be the next new one.
  void log_change(std::size_t entry);

  std::vector<Entry> entries_;
  std::vector<Arrival> arrivals_;
  std::vector<Arrival> departures_;
  std::size_t unfixed_ = 0;  ///< The builds that followed an answer.
  std::vector<Change> changes_;

  // Places in `entries_`. Both keep their keys after an undo, since the next execution has the
  // same.
  std::map<std::string, std::vector<std::size_t>> by_name_;
  std::unordered_map<Word, std::size_t> by_key_;
};

}  // namespace farside::checker
