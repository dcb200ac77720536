#include "objects/stores/range/replica.hpp"

namespace farside::range {

Replica::Replica(const Memory& memory)
    : levels_(memory.levels), indexes_(levels_.size()), log_(memory.log_bytes) {}

void Replica::follow(RomePin& pin, const Hints& hints, Fetcher& fetcher) {
  if (pin.version() == version_) return;
  log_.clear();  // should a fetch fail, the next call comes here too: no version returns

  Manifest next = {};
  std::array<Arrival, kMaxLevels> arrivals;
  fetcher.base(pin, std::as_writable_bytes(std::span(next).first(levels_.size())));
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    if (hints[level] == manifest_[level].place) continue;
    request_index(level, hints[level], arrivals[level], fetcher);
  }
  fetcher.finish();

  // What came from a place that the pinned manifest names is that run's index.
  const auto is_new = [&](std::size_t level) { return next[level].id != manifest_[level].id; };
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    if (!is_new(level) || arrivals[level].place == next[level].place) continue;
    request_index(level, next[level].place, arrivals[level], fetcher);
  }
  fetcher.finish();

  bool keeps_a_run = false;
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    keeps_a_run |= !is_new(level) && next[level].place;
    if (!is_new(level)) continue;
    gaps_.forget(level + 1);
    indexes_[level].assign(std::move(arrivals[level].index));
    manifest_[level] = next[level];
  }
  if (!keeps_a_run) gaps_.clear();
  version_ = pin.version();
}

void Replica::request_tail(const RomePin& pin, Fetcher& fetcher) {
  tail_.resize(pin.log_size() - log_.size());
  fetcher.log(pin, log_.size(), writable(tail_.data(), tail_.size()));
}

void Replica::add_tail() { log_.extend(tail_); }

void Replica::request_index(std::size_t level, RunPlace place, Arrival& into,
                            Fetcher& fetcher) const {
  into.place = place;
  into.index.resize(place.index_bytes);
  fetcher.runs(levels_[level].index_at(place.slot) * sizeof(Word),
               writable(into.index.data(), into.index.size()));
}

}  // namespace farside::range
