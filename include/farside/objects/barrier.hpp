#pragma once

#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/objects/detail/one_caller.hpp"
#include "farside/region.hpp"

namespace farside {

struct BarrierOptions {
  /// None means every node.
  Ranks participants = {};
};

/// A reusable barrier for one thread of each participant, which may be a different thread in each
/// round. A second thread of one node is refused with UsageError.
class Barrier {
 public:
  Barrier(Node& node, std::string_view name, const BarrierOptions& options = {},
          Where where = Where::current());

  /// Returns when every participant has arrived, and all that the arriving threads posted before
  /// has taken effect, on any node. Throws PeerError if a participant fails meanwhile.
  /// If the wait throws, this node has still arrived, and its later calls throw too.
  void arrive_and_wait(Where where = Where::current());

 private:
  void signal_and_wait();

  Object object_;
  Ranks partners_;      ///< Whom this node signals, in order.
  Region<Word> flags_;  ///< Two for each signal: one for even rounds, one for odd.
  Word round_ = 0;      ///< How often this node has arrived.
  detail::OneCaller caller_;
  detail::AbandonedCall abandoned_;
};

}  // namespace farside
