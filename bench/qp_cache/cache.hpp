#pragma once

#include <cstddef>
#include <list>
#include <span>
#include <vector>

namespace qp_cache {

/// A NIC's cache of the state of queue pairs, which drops the one least recently used.
class Cache {
 public:
  /// The queue pairs are numbered from 0. `capacity` is at least 1.
  Cache(std::size_t capacity, std::size_t queue_pairs);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache() = default;

  /// True on a hit.
  bool use(std::size_t queue_pair);

 private:
  std::size_t capacity_;
  std::list<std::size_t> recent_;                         ///< The latest first.
  std::vector<std::list<std::size_t>::iterator> places_;  ///< `recent_.end()` if not cached.
};

/// The share of hits once the cache is warm, if each request is for queue pair `i` with a chance in
/// proportion to `loads[i]`, whatever came before. Seeded. The loads must not all be 0.
double hit_rate(std::span<const double> loads, std::size_t capacity);

}  // namespace qp_cache
