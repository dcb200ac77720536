#pragma once

#include <string_view>

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside {

struct BarrierOptions {
  /// None means every node.
  Ranks participants = {};
};

/// A meeting point for one thread of each participant, to be used again and again. It may be a
/// different thread each time, but never two of one node at once.
class Barrier {
 public:
  Barrier(Node& node, std::string_view name, const BarrierOptions& options = {},
          Where where = Where::current());

  /// Returns when every participant has arrived, and all that the arriving threads posted before
  /// has taken effect, on any node. Throws PeerError if a participant fails meanwhile.
  void arrive_and_wait(Where where = Where::current());

 private:
  Object object_;
  Ranks partners_;      ///< Whom this node signals, in order.
  Region<Word> flags_;  ///< Two for each signal: one for even rounds, one for odd.
  Buffer<Word> round_;  ///< How often this node has arrived.
};

}  // namespace farside
