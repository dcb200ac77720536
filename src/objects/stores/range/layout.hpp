#pragma once

// A partition is a log-structured merge tree (O'Neil et al.) on one Rome. The Rome's log holds the
// recent writes, and an erase appends a tombstone. Its base is a manifest, which names at most one
// immutable sorted run at each level; level 0 is the newest and smallest.
//
// A level has a few slots, each large enough for its largest run and reused once no version in use
// names it. So memory never fragments, and the last level can always take a merge of everything.

#include <array>
#include <string>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "farside/objects/rome.hpp"
#include "farside/region.hpp"

namespace farside::range {

inline constexpr std::size_t kMaxLevels = 8;

/// Where a run and its index lie in their level, in one word. All zeroes means no run.
struct RunLocation {
  Word slot : 8;
  Word index_bytes : 36;
  Word id_bits : 20;  ///< The low bits of the run's id.

  static RunLocation of(Word slot, Word index_bytes, Word id) {
    return {slot & 0xff, index_bytes & 0xf'ffff'ffff, id & 0xf'ffff};
  }

  explicit operator bool() const { return index_bytes != 0; }
  friend bool operator==(const RunLocation&, const RunLocation&) = default;
};

/// A manifest's entry for one level.
struct Run {
  Word id = 0;  ///< The first version that had it.
  RunLocation place = {};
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
    std::size_t index_words;  ///< A slot holds the index, and then the entries.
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

/// Where the current runs lie. A remote reader fetches this with its pin, so that it can ask for a
/// new manifest and new indexes at once. Hints may be of any age: a wrong one only costs a trip.
using Hints = std::array<RunLocation, kMaxLevels>;

/// The network memory of one partition that readers use.
struct PartitionMemory {
  PartitionMemory(const Object& store, const std::string& part, Rank home,
                  const RangeOptions& options, Where where);

  [[nodiscard]] bool is_local() const { return host == node.rank(); }

  Node& node;
  Rank host;
  std::size_t log_bytes;
  Levels levels;
  RawRome rome;  ///< Its base is a Manifest, and its log holds entries; tombstones are marked.
  Region<Word> runs;
  Region<RunLocation> hints;
};

}  // namespace farside::range
