#include "membership/protocol/view.hpp"

#include <algorithm>
#include <cstdlib>

namespace farside::membership {

Ranks View::living_but(Rank rank) const {
  Ranks ranks;
  ranks.reserve(statuses_.size());
  for (Rank other = 0; other < size(); ++other) {
    if (other != rank && is_living(other)) ranks.push_back(other);
  }
  return ranks;
}

Ranks View::neighbours_of(Rank rank) const {
  Ranks ranks;
  ranks.reserve(8);
  for (const Rank direction : {1, -1}) {
    for (Rank stride = 1; stride < size(); stride *= stride == 1 ? 2 : 4) {
      Rank other = (rank + size() + direction * stride) % size();
      while (other != rank && !is_living(other)) other = (other + size() + direction) % size();
      if (other != rank && std::ranges::count(ranks, other) == 0) ranks.push_back(other);
    }
  }
  return ranks;
}

void View::mark_ended(const Departure& departure) {
  statuses_[static_cast<std::size_t>(departure.rank)] = Status::kEnded;
  ended_.push_back(departure);
}

void View::install(const ViewChange& change) {
  for (const Departure& departure : change.removed) {
    statuses_[static_cast<std::size_t>(departure.rank)] = Status::kRemoved;
  }
  std::erase_if(ended_, [&](const Departure& one) { return status(one.rank) == Status::kRemoved; });
  history_.push_back(change);
}

Rank distance(Rank a, Rank b, Rank size) {
  const Rank apart = std::abs(a - b);
  return std::min(apart, size - apart);
}

}  // namespace farside::membership
