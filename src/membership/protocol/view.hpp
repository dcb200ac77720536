#pragma once

#include <cstdint>
#include <vector>

#include "membership/protocol/packet.hpp"

namespace farside::membership {

/// Who is in the job, as far as one node knows: the last agreed list of members, and which of them
/// have ended since.
class View {
 public:
  enum class Status : std::uint8_t {
    kLiving,
    kEnded,  ///< It will say nothing more, and is a member until the next view.
    kRemoved,
  };

  explicit View(Rank size) : statuses_(static_cast<std::size_t>(size), Status::kLiving) {}

  [[nodiscard]] Rank size() const { return static_cast<Rank>(statuses_.size()); }
  [[nodiscard]] ViewNumber number() const { return history_.empty() ? 0 : history_.back().to; }
  [[nodiscard]] Status status(Rank rank) const { return statuses_[static_cast<std::size_t>(rank)]; }
  [[nodiscard]] bool is_living(Rank rank) const { return status(rank) == Status::kLiving; }

  /// The changes that led here, and the members that have ended since.
  [[nodiscard]] const std::vector<ViewChange>& history() const { return history_; }
  [[nodiscard]] const std::vector<Departure>& ended() const { return ended_; }

  [[nodiscard]] Ranks living_but(Rank rank) const;

  /// The living ranks that are 1, 2, 8, 32 and so on places from `rank` round the ring, either way.
  /// The next living one stands in for any that is not.
  [[nodiscard]] Ranks neighbours_of(Rank rank) const;

  /// The rank must be living.
  void mark_ended(const Departure& departure);
  /// The change must start from this view.
  void install(const ViewChange& change);

 private:
  std::vector<Status> statuses_;
  std::vector<ViewChange> history_;
  std::vector<Departure> ended_;
};

/// The length of the shorter way round a ring of `size` ranks.
Rank distance(Rank a, Rank b, Rank size);

}  // namespace farside::membership
