#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "check/history.hpp"
#include "check/sites.hpp"

namespace farside::checker {

/// The jobs, objects and regions of one execution. The first participant to build one makes it for
/// all, so that building waits for nobody and adds no order. It is cheap to copy.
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
  [[nodiscard]] bool are_fixed() const { return are_fixed_; }

 private:
  struct Entry {
    const Segment* first;
    const Build* build;
    Word key;
    Rank first_builder;
    // A bit for each rank.
    Word awaited;
    Word held;
  };

  struct Arrival {
    Rank rank;
    std::size_t entry;
    const Segment* segment;
  };

  std::vector<Entry> entries_;
  std::vector<Arrival> arrivals_;
  std::vector<Arrival> departures_;
  bool are_fixed_ = true;
};

}  // namespace farside::checker
