#pragma once

#include <span>
#include <string>
#include <vector>

#include "objects/stores/range/fetcher.hpp"
#include "objects/stores/range/gaps.hpp"
#include "objects/stores/range/index.hpp"
#include "objects/stores/range/sorted_log.hpp"

namespace farside::range {

/// What one thread remembers of a partition: a version's manifest, its runs' indexes and gaps,
/// and the start of its log.
class Replica {
 public:
  explicit Replica(const Memory& memory);

  /// Moves to the pinned version, with none of its log, and labels the pin. That takes no round
  /// trip if it is there, one if `hints` are right, and else two. It fetches only the indexes of
  /// new runs.
  void follow(RomePin& pin, const Hints& hints, Fetcher& fetcher);

  /// Asks for the rest of the pinned log. Call `add_tail` once the fetcher has finished.
  void request_tail(const RomePin& pin, Fetcher& fetcher);
  void add_tail();

  [[nodiscard]] Word version() const { return version_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] std::span<const Index> indexes() const { return indexes_; }
  [[nodiscard]] const SortedLog& log() const { return log_; }
  [[nodiscard]] const Gaps& gaps() const { return gaps_; }
  [[nodiscard]] Gaps& gaps() { return gaps_; }

 private:
  struct Arrival {
    RunPlace place = {};
    std::string index;
  };

  void request_index(std::size_t level, RunPlace place, Arrival& into, Fetcher& fetcher) const;

  const Levels& levels_;
  Word version_ = 0;
  Manifest manifest_ = {};
  std::vector<Index> indexes_;
  Gaps gaps_;
  SortedLog log_;
  std::string tail_;
};

}  // namespace farside::range
