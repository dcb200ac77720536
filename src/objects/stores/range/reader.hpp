#pragma once

#include <memory>
#include <string>

#include "objects/stores/range/excerpt.hpp"
#include "objects/stores/range/replica.hpp"

namespace farside::range {

/// One thread's reads of one partition.
class Reader {
 public:
  explicit Reader(Memory& memory) : memory_(memory), fetcher_(memory), replica_(memory) {}

  /// Calls `take` with each entry in `keys`, whose limit is not 0, and returns how many there were.
  /// Nothing is pinned by then, and `take` may use this reader.
  template <class Take>
  std::size_t scan(const KeyRange& keys, Take take) {
    std::unique_ptr<Excerpt> excerpt = spare_ ? std::move(spare_) : std::make_unique<Excerpt>();
    copy(keys, *excerpt);
    const auto passed = [&](const Excerpt::Streak& streak, const Excerpt::Section& section) {
      if (streak.tombstones >= kLeastGap) remember(*excerpt, streak, section);
    };
    const std::size_t count = excerpt->for_each(keys.limit, take, passed);
    if (excerpt->runs.size() <= kMostBytesKept) spare_ = std::move(excerpt);
    return count;
  }

  /// Calls `take` with the entry of `key`. False if there is none.
  template <class Take>
  bool find(std::string_view key, Take take) {
    successor_.assign(key).push_back('\0');
    return scan({.from = key, .before = successor_, .limit = 1}, take) != 0;
  }

  /// For the writer, under whom nothing changes: the current version, with all of its log.
  const Replica& current();

 private:
  /// A gap has this many tombstones, and this many blocks of some run. Less is as cheap to fetch as
  /// the two blocks around it.
  static constexpr std::size_t kLeastGap = 4;

  RomePin pin_and_follow();
  void catch_up(const RomePin& pin);
  void copy(const KeyRange& keys, Excerpt& into);
  void plan(const KeyRange& keys, std::size_t unseen, Excerpt& into) const;
  void request_pieces(Excerpt& into);
  void remember(const Excerpt& excerpt, const Excerpt::Streak& streak,
                const Excerpt::Section& section);

  Memory& memory_;
  Fetcher fetcher_;
  Replica replica_;
  std::unique_ptr<Excerpt> spare_;
  std::string successor_;
};

}  // namespace farside::range
