#pragma once

// A partition is a log and at most one sorted run at each level; level 0 is the newest and
// smallest. A level has a few slots, each large enough for its largest run. So memory never
// fragments, and the last level can always take a merge of everything.

#include <array>
#include <vector>

#include "farside/objects/range_store.hpp"

namespace farside::range {

inline constexpr std::size_t kMaxLevels = 8;

/// What it takes to fetch a run's index, in one word. All zeroes is no run.
struct RunPlace {
  Word slot : 8;
  Word index_bytes : 36;
  Word stamp : 20;  ///< The low bits of the run's id.

  static RunPlace of(Word slot, Word index_bytes, Word id) {
    return {slot & 0xff, index_bytes & 0xf'ffff'ffff, id & 0xf'ffff};
  }

  explicit operator bool() const { return index_bytes != 0; }
  friend bool operator==(const RunPlace&, const RunPlace&) = default;
};

struct Run {
  Word id = 0;  ///< The first version that had it.
  RunPlace place = {};
};

/// The base of a version. Only as many elements are stored as there are levels.
using Manifest = std::array<Run, kMaxLevels>;

/// Where the slots lie among the words of a partition's runs.
class Levels {
 public:
  /// Each level holds this many times more than the one before.
  static constexpr std::size_t kFanOut = 8;

  struct Level {
    std::size_t capacity;  ///< In bytes of entries.
    std::size_t slots;
    std::size_t first_word;
    std::size_t index_words;  ///< A slot is these, then the entries.
    std::size_t entry_words;

    [[nodiscard]] std::size_t index_at(std::size_t slot) const {
      return first_word + slot * (index_words + entry_words);
    }
    [[nodiscard]] std::size_t entries_at(std::size_t slot) const {
      return index_at(slot) + index_words;
    }
  };

  explicit Levels(const RangeOptions& options);

  [[nodiscard]] std::size_t size() const { return levels_.size(); }
  [[nodiscard]] const Level& operator[](std::size_t level) const { return levels_[level]; }
  [[nodiscard]] std::size_t words() const { return words_; }

 private:
  std::vector<Level> levels_;
  std::size_t words_ = 0;
};

}  // namespace farside::range
