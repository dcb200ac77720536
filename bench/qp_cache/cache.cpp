#include "cache.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace qp_cache {
namespace {

constexpr std::size_t kRequests = 100'000;  // for a standard error of about 0.2 points

}  // namespace

Cache::Cache(std::size_t capacity, std::size_t queue_pairs)
    : capacity_(capacity), places_(queue_pairs, recent_.end()) {}

bool Cache::use(std::size_t queue_pair) {
  auto& place = places_[queue_pair];
  if (place != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, place);
    return true;
  }
  if (recent_.size() == capacity_) {
    places_[recent_.back()] = recent_.end();
    recent_.pop_back();
  }
  place = recent_.insert(recent_.begin(), queue_pair);
  return false;
}

double hit_rate(std::span<const double> loads, std::size_t capacity) {
  Cache cache(capacity, loads.size());
  // Full from the start, or the first use of a rare queue pair would miss in a cache with room.
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (loads[i] > 0) cache.use(i);
  }

  std::vector<double> bounds(loads.size());
  std::partial_sum(loads.begin(), loads.end(), bounds.begin());
  std::mt19937_64 random(loads.size());
  const auto request = [&] {
    // Not std::discrete_distribution, whose results differ between standard libraries.
    const double point = static_cast<double>(random() >> 12) * 0x1p-52 * bounds.back();
    const auto drawn = std::ranges::upper_bound(bounds, point);
    return cache.use(static_cast<std::size_t>(drawn - bounds.begin()));
  };

  for (std::size_t i = 0; i < kRequests / 4 + 4 * capacity; ++i) request();
  std::size_t hits = 0;
  for (std::size_t i = 0; i < kRequests; ++i) hits += request() ? 1 : 0;
  return static_cast<double>(hits) / kRequests;
}

}  // namespace qp_cache
