#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "farside/limits.hpp"
#include "farside/types.hpp"

namespace farside {

/// Which few peers each node prefers for its data, so that it needs few queue pairs. A plain value:
/// the same arguments give the same topology on every node. See docs/remote-memory.md.
///
/// A rank outside 0 to `size() - 1` throws RangeError, and any other bad argument UsageError.
class Topology {
 public:
  static constexpr Rank kMaxSize = limits::kMaxNodes;

  /// Each of `size` nodes prefers its `k` nearest neighbours on a ring, and so is preferred by `k`.
  /// With an even `k`, those are the same nodes. A node prefers itself only if `k` is `size`.
  Topology(Rank size, int k);

  /// The same with only `hosts` on the ring. The other nodes are assigned `k` hosts each, so that
  /// the numbers of nodes that prefer any two hosts differ by at most one.
  Topology(Rank size, int k, Ranks hosts);

  /// `preferred[r]` is the list of node `r`: not empty, and with no rank twice. It may name `r`.
  explicit Topology(std::vector<Ranks> preferred);
  Topology(std::initializer_list<Ranks> preferred) : Topology(std::vector(preferred)) {}

  [[nodiscard]] Rank size() const { return static_cast<Rank>(preferred_.size()); }

  /// The peers that `user` prefers, in ascending order.
  [[nodiscard]] const Ranks& preferred(Rank user) const;
  [[nodiscard]] bool prefers(Rank from, Rank to) const;

  /// One of `user`'s preferred peers. Evenly spread hashes, or a counter, pick each equally often.
  [[nodiscard]] Rank place(Rank user, Word hash) const;

  /// The nodes that any node prefers, in ascending order.
  [[nodiscard]] Ranks hosts() const;

  /// A short text that tells topologies apart. Put it in the kind of an Object that follows one.
  [[nodiscard]] std::string signature() const;

  friend bool operator==(const Topology&, const Topology&) = default;

 private:
  std::vector<Ranks> preferred_;
};

}  // namespace farside
