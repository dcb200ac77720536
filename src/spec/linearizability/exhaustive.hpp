#pragma once

// Checks that a store is linearizable in every execution of a small client.

#include <functional>
#include <vector>

#include "farside/check.hpp"
#include "spec/linearizability/history.hpp"

namespace farside::spec {

/// A node's handle on a store, which its threads share.
using Store = std::function<Response(const Request&)>;

/// Builds an empty store, on every node.
using StoreBuilder = std::function<Store(Node&)>;

/// A small program on a store. Barriers separate its three parts.
struct Client {
  struct Thread {
    Rank rank = 0;
    std::vector<Request> requests;
  };

  std::vector<Request> before = {};  ///< By rank 0.
  std::vector<Thread> threads = {};  ///< They race, with at most kMaxRacingCalls calls in all.
  std::vector<Request> after = {};   ///< By rank 0.
};

/// Checks that every execution of `client` is linearizable, whichever total order of its graph's
/// points is taken for real time. A call may start as late as its first event, and return as soon
/// as its CPU has issued its last, so a put that returns before it has landed fails. A violation's
/// message gives the calls, and the order in real time that nothing explains. Throws UsageError for
/// a client that is too big, or names a rank that the options lack.
CheckReport check_linearizable(const CheckOptions& options, const StoreBuilder& build,
                               const Client& client);

}  // namespace farside::spec
